"""How a matrix kernel works: what a recipe may pin, and the defaults and limits of each target."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from hipwright.errors import RecipeError
from hipwright.recipe.base import Lowered, Model
from hipwright.targets import Target

Pipeline = Literal["v1", "v2", "compute", "specialized"]
Scheduler = Literal["intrawave", "interwave"]

CHUNK_BYTES = 16
WARPGROUP = 128
_STAGING_BYTES = 32  # of LDS, for each vector that a lane of the epilogue takes
_EPILOGUE_REGISTERS = 72


def _sizes(value: Any) -> Any:
    return value.lower().split("x") if isinstance(value, str) else value


Sizes = Annotated[
    tuple[Annotated[int, Field(ge=1, le=4096)], ...],
    BeforeValidator(_sizes, json_schema_input_type=list[int] | str),
]


class Algorithm(Model):
    """How a kernel computes. Whatever is left out gets a default for the target."""

    tile: Annotated[Sizes, Field(min_length=2, max_length=3)] | None = None
    """M, N and optionally K of a workgroup's tile, as `[128, 128, 64]` or `"128x128x64"`."""
    wave_tile: Annotated[Sizes, Field(min_length=2, max_length=2)] | None = None
    """M and N of one wave's part of the tile; on Hopper, of one warpgroup's."""
    pipeline: Annotated[Pipeline, Lowered] | None = None
    """The K loop: `v1`, `v2` or `compute` on AMD, `specialized` on Hopper."""
    scheduler: Annotated[Scheduler, Lowered] | None = None
    """`intrawave` or, for `v1` and `v2`, `interwave`."""
    stages: Annotated[int, Field(ge=1, le=32)] | None = None
    """How many tiles of K are in flight, for `v2` and `specialized`."""
    cluster: Literal[1, 2] | None = None
    """On Hopper, how many workgroups share the tile's rows and each load of B."""


class Choice(NamedTuple):
    """A row of a family's defaults. K is in bytes, so that one row serves every dtype."""

    m: int
    n: int
    k_bytes: int
    pins: dict[str, Any]

    def algorithm(self, element_size: int) -> dict[str, Any]:
        return {"tile": (self.m, self.n, self.k_bytes // element_size), **self.pins}


class Tiling(NamedTuple):
    """An algorithm with every field decided, and what follows from them."""

    tile: tuple[int, int, int]
    wave_tile: tuple[int, int]
    pipeline: Pipeline
    scheduler: Scheduler
    stages: int
    cluster: int
    threads: int
    lds_bytes: int
    machine_defines: dict[str, int]

    @property
    def name(self) -> str:
        words = ["x".join(map(str, self.tile)), "w" + "x".join(map(str, self.wave_tile))]
        words += [self.pipeline] + [f"s{self.stages}"] * (self.stages > 1)
        words += ["interwave"] * (self.scheduler == "interwave")
        return "-".join(words + [f"c{self.cluster}"] * (self.cluster > 1))

    @property
    def traits(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in Algorithm.model_fields}


class Operands(NamedTuple):
    """What the tile has to hold."""

    kind: str
    element_size: int
    a_along_k: bool = True
    b_along_k: bool = True
    gather_bytes: int = 0  # the width of each load, if threads gather A


def resolve(pins: dict[str, Any], target: Target, operands: Operands) -> Tiling:
    """Fill in an algorithm that has at least its tile, or refuse it in a sentence."""
    m, n, *k = pins["tile"]
    hopper = target.matrix == "wgmma"
    double = pins.get("pipeline") == "compute"
    default_k_bytes = 128 if hopper or (target.wave_size == 64 and not double) else 64
    tile = (m, n, k[0] if k else default_k_bytes // operands.element_size)
    tiling, faults = (_for_hopper if hopper else _for_amd)(tile, pins, target, operands)
    if fault := next(faults, None):
        raise RecipeError(
            f"The {'x'.join(map(str, tile))} {operands.kind} tile does not fit "
            f"{target.name}: {fault}."
        )
    return tiling


def _for_amd(
    tile: tuple[int, int, int], pins: dict[str, Any], target: Target, operands: Operands
) -> tuple[Tiling, Iterator[str]]:
    m, n, k = tile
    k_bytes, wave = k * operands.element_size, target.wave_size
    widest = 128 if wave == 64 else 64
    wave_m, wave_n = pins.get("wave_tile") or (
        min(max(m // 2, min(m, 32)), widest),
        min(max(n // (2 if m > 32 else 4), min(n, 32)), 64),
    )
    pipeline, stages = pins.get("pipeline", "v2"), pins.get("stages", 1)
    scheduler = pins.get("scheduler", "intrawave")
    threads = max(m // wave_m, 1) * max(n // wave_n, 1) * wave
    buffers = 2 if pipeline == "compute" else 1
    lds_bytes = max(buffers * (m + n) * k_bytes, threads * _STAGING_BYTES)

    step_bytes = (
        64
        if wave == 64
        else 32 // (2 if target.matrix == "wmma11" and operands.element_size == 1 else 1)
    )
    copies = 2 if target.matrix == "wmma11" else 1
    fragment_bytes = 3 * k_bytes // 2 if pipeline == "compute" else step_bytes
    in_loop = (
        stages * (m + n) * k_bytes // threads + (wave_m + wave_n) * fragment_bytes * copies // wave
    )
    registers = wave_m * wave_n // wave + max(in_loop // 4 + 24, _EPILOGUE_REGISTERS)

    def faults() -> Iterator[str]:
        if pipeline == "specialized" or pins.get("cluster", 1) > 1:
            yield "clusters and the specialized pipeline are Hopper's; use v1, v2 or compute"
        if scheduler == "interwave" and pipeline == "compute":
            yield "the compute pipeline is intrawave only; use v1 or v2 for interwave"
        if stages > 1 and pipeline != "v2":
            yield "only the v2 pipeline takes several stages"
        if lds_bytes > target.lds_bytes:
            yield f"it needs {lds_bytes} bytes of LDS and a workgroup has {target.lds_bytes}"
        if k_bytes < max(step_bytes, 32) or k_bytes & (k_bytes - 1):
            yield (
                f"K must be a power of two, at least {max(step_bytes, 32) // operands.element_size}"
            )
        if m % wave_m or n % wave_n or wave_m % 16 or wave_n % (wave // 2):
            yield (
                f"the {wave_m}x{wave_n} wave tile must divide it, and be a multiple of "
                f"16x{wave // 2}"
            )
        if threads > 1024:
            yield f"it needs {threads} threads and a workgroup has 1024"
        if registers > min(target.registers, target.register_file // -(-threads // (4 * wave))):
            yield f"a lane would need about {registers} registers; use a smaller wave tile or K"
        for rows, along_k, piece in (
            (m, operands.a_along_k, operands.gather_bytes or CHUNK_BYTES),
            (n, operands.b_along_k, CHUNK_BYTES),
        ):
            pieces, rest = divmod(rows * k_bytes // piece, threads)
            if rest or (threads % (k_bytes // piece) if along_k else k % pieces or rows % 32):
                yield f"{threads} threads cannot share the loads of {rows} rows evenly"

    fits_twice = 2 * lds_bytes <= target.lds_bytes_per_cu and 2 * registers <= target.register_file
    defines = {"HW_WAVES_PER_SIMD": 2 if fits_twice and wave == 64 and threads <= 512 else 1}
    tiling = Tiling(
        tile, (wave_m, wave_n), pipeline, scheduler, stages, 1, threads, lds_bytes, defines
    )
    return tiling, faults()


def _for_hopper(
    tile: tuple[int, int, int], pins: dict[str, Any], target: Target, operands: Operands
) -> tuple[Tiling, Iterator[str]]:
    m, n, k = tile
    cluster = pins.get("cluster", 2 if m * n > 128 * 256 else 1)
    rows = m // cluster
    wave_m, wave_n = pins.get("wave_tile") or (max(rows // 2, 64), n)
    consumers = max(rows // wave_m, 1)
    stage_bytes = (rows + n) * k * operands.element_size + 16
    slab_cols = 32 if n % 64 else 64
    staging = consumers * WARPGROUP * _STAGING_BYTES * slab_cols // 16
    stages = pins.get("stages") or max(min((target.lds_bytes - staging) // stage_bytes, 16), 2)
    lds_bytes = stages * stage_bytes + staging
    threads = (consumers + 1) * WARPGROUP

    promotes = operands.element_size == 1 and operands.kind != "int8"
    sums = wave_m * wave_n // WARPGROUP
    needed = sums + max(slab_cols + 24, 32 + promotes * wave_n // 2)
    producer = 120 if operands.gather_bytes else 24
    twice = 2 * (lds_bytes + target.lds_reserved) <= target.lds_bytes_per_cu
    resident = 2 if twice and 2 * (producer + consumers * needed) <= target.register_file else 1
    at_launch = target.register_file // (resident * (consumers + 1)) // 8 * 8
    consumer = min(((consumers + 1) * at_launch - producer) // consumers // 8 * 8, target.registers)
    trades = at_launch < consumer

    def faults() -> Iterator[str]:
        if pins.get("pipeline", "specialized") != "specialized" or "interwave" in pins.values():
            yield "Hopper's only pipeline is specialized, which is intrawave"
        if k * operands.element_size != 128:
            yield f"K must be {128 // operands.element_size}"
        if n % 32 or n > 256 or (not operands.b_along_k and n // cluster % 64):
            yield "N must be a multiple of 32 up to 256, and of 64 a workgroup if B is row-major"
        if wave_n != n or wave_m % 64 or m != consumers * wave_m * cluster or consumers > 2:
            yield (
                "a workgroup's rows must be one or two wave tiles, each a multiple of "
                "64 by all of N"
            )
        if lds_bytes > target.lds_bytes or stages < 2:
            yield (
                f"it needs at least 2 stages within {target.lds_bytes} bytes of LDS, not {stages} "
                f"in {lds_bytes}"
            )
        if needed > consumer or rows > 256:
            yield f"a lane would need about {needed} registers; use a smaller tile"
        if operands.gather_bytes and cluster > 1:
            yield "a gathered input cannot be shared by a cluster"

    defines = {
        "HW_WORKGROUPS_PER_CU": resident,
        "HW_PRODUCER_REGISTERS": producer * trades,
        "HW_CONSUMER_REGISTERS": consumer * trades,
    }
    tiling = Tiling(
        tile,
        (wave_m, wave_n),
        "specialized",
        "intrawave",
        stages,
        cluster,
        threads,
        lds_bytes,
        defines,
    )
    return tiling, faults()
