"""What the recipe entries of the built-in families have in common."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field

from hipwright import dtypes, targets
from hipwright.errors import RecipeError
from hipwright.families.header import ARGUMENTS
from hipwright.families.shared.algorithm import Algorithm, Choice, Operands, Tiling
from hipwright.families.shared.amd_tiling import amd_tiling
from hipwright.families.shared.helpers import HELPER_THREADS
from hipwright.families.shared.hopper_tiling import hopper_tiling
from hipwright.recipe.base import Entry, Instance
from hipwright.runtime.structs import fingerprint
from hipwright.targets import Target, TargetId


@cache
def kernel_sources() -> Path:
    """The folder kernels/: inside the package once installed, and at the top of a checkout."""
    package = Path(__file__).parents[2]
    installed = package / "kernels"
    return installed if installed.is_dir() else package.parents[1] / "kernels"


def built_in(
    source: str,
    family: str,
    target: TargetId,
    dtype: str | None,
    name: str,
    threads: int,
    lds_bytes: int,
    defines: Mapping[str, object],
    traits: Mapping[str, Any],
) -> Instance:
    identifier = "-".join(filter(None, (family, target.slug, dtype, name)))
    symbol = identifier.replace("-", "_")
    common = {
        "HW_NAME": symbol,
        "HW_WAVE_SIZE": target.target.wave_size,
        "HW_FP8_FNUZ": int(target.target.fp8 == "fnuz"),
        "HW_THREADS": threads,
        "HW_LDS_BYTES": lds_bytes,
        "HW_CLUSTER": 1,
        "HW_WAVES_PER_SIMD": 1,
        "HW_WORKGROUPS_PER_CU": 1,
    }
    return Instance(
        id=identifier,
        family=family,
        target=target,
        dtype=dtype,
        source=kernel_sources() / f"{source}.hip",
        symbol=symbol,
        defines={**common, **defines},
        threads=threads,
        lds_bytes=lds_bytes,
        arguments=fingerprint(ARGUMENTS[source]),
        traits=traits,
    )


def helper(name: str, target: TargetId) -> Instance:
    lds_bytes = HELPER_THREADS * {"pack": 0, "spans": 4, "map": 32}[name]
    return built_in(name, name, target, None, "", HELPER_THREADS, lds_bytes, {}, {})


def resolve(pins: dict[str, Any], target: Target, operands: Operands) -> Tiling:
    """Fill in an algorithm that has at least its tile, or refuse it in a sentence."""
    m, n, *k = pins["tile"]
    hopper = target.matrix == "wgmma"
    double = pins.get("pipeline") == "compute"
    default_k_bytes = 128 if hopper or (target.wave_size == 64 and not double) else 64
    tile = (m, n, k[0] if k else default_k_bytes // operands.element_size)
    tiling, faults = (hopper_tiling if hopper else amd_tiling)(tile, pins, target, operands)
    if fault := next(faults, None):
        raise RecipeError(
            f"The {'x'.join(map(str, tile))} {operands.kind} tile does not fit "
            f"{target.name}: {fault}."
        )
    return tiling


def product_defines(
    target: TargetId,
    kinds: tuple[str, str],
    operands: Operands,
    tile: tuple[int, int, int],
    wave_tile: tuple[int, int],
) -> dict[str, object]:
    """What kernels/config.h and the matrix instruction need to be told."""
    machine = target.target
    a, b = kinds
    first, second = (a, b) if machine.matrix == "wgmma" else (b, a)  # AMD's are given B first
    instruction = machine.instructions[a if a == b else f"{first}_{second}"]
    # The simulator decodes operands as the instruction's name says, and not as we meant.
    named = re.findall("fp8|bf8", instruction.name) or [first, second]
    (m, n, k), (wave_m, wave_n) = tile, wave_tile
    return {
        "HW_A_TYPE": a,
        "HW_FIRST_ENCODING": dtypes.resolve(named[0], machine.fp8).name,
        "HW_SECOND_ENCODING": dtypes.resolve(named[1], machine.fp8).name,
        "HW_ELEMENT_BYTES": operands.element_size,
        "HW_A_ALONG_K": int(operands.a_along_k),
        "HW_B_ALONG_K": int(operands.b_along_k),
        "HW_GATHERS": int(operands.gather_bytes > 0),
        "HW_VECTOR_BYTES": operands.gather_bytes or 16,
        "HW_MATRIX": machine.matrix,
        "HW_INSTRUCTION": instruction.name,
        "HW_MATRIX_K": instruction.k,
        "HW_TILE_M": m,
        "HW_TILE_N": n,
        "HW_TILE_K": k,
        "HW_WAVE_M": wave_m,
        "HW_WAVE_N": wave_n,
    }


class FamilyEntry(Entry, Algorithm):
    family: str
    fusions: list[str] = Field(default_factory=list)
    """The recipe's own fusions that this family offers by name, beside the stock ones."""

    @property
    def label(self) -> str:
        return self.family

    @property
    def serves(self) -> str:
        """The family whose calls use these kernels."""
        return self.family

    def why_not(self, target: TargetId, kind: str) -> str | None:
        return targets.why_not(target.target, kind)

    def helpers(self, target: TargetId) -> Iterator[Instance]:
        yield from (helper("pack", target), helper("map", target))

    def tilings(
        self, defaults: Sequence[Choice], target: TargetId, operands: Operands
    ) -> Iterator[Tiling]:
        """The pinned tile or, without one, each default that can take the other pins."""
        pins = {key: value for key in Algorithm.model_fields if (value := getattr(self, key))}
        if self.tile:
            yield resolve(pins, target.target, operands)
            return
        refusals = []
        for choice in defaults:
            base = choice.algorithm(operands.element_size)
            if pins.keys() & {"pipeline", "scheduler", "stages"}:
                base = {key: base[key] for key in ("tile", "wave_tile", "cluster") if key in base}
            try:
                yield resolve(base | pins, target.target, operands)
            except RecipeError as refusal:
                refusals.append(refusal)
        if refusals and len(refusals) == len(defaults):
            raise refusals[0]

    def matrix_instance(
        self,
        target: TargetId,
        kinds: tuple[str, str],
        operands: Operands,
        tiling: Tiling,
        variant: str,
        traits: Mapping[str, Any],
        defines: Mapping[str, object] = {},
    ) -> Instance:
        a, b = kinds
        shape = product_defines(target, kinds, operands, tiling.tile, tiling.wave_tile) | {
            "HW_WARP_SPECIALIZED": int(tiling.pipeline == "specialized"),
            "HW_PIPELINE": tiling.pipeline,
            "HW_SCHEDULER": tiling.scheduler,
            "HW_STAGES": tiling.stages,
            "HW_CLUSTER": tiling.cluster,
        }
        name = "-".join(filter(None, (b * (a != b), variant, tiling.name, self.options_digest)))
        return built_in(
            self.serves,
            self.serves,
            target,
            a,
            name,
            tiling.threads,
            tiling.lds_bytes,
            {**shape, **tiling.machine_defines, **defines},
            {"b_dtype": b, **traits, **tiling.traits, **self.own_options},
        )

    @property
    def own_options(self) -> dict[str, list[str]]:
        return {"options": self.options} if self.options else {}

    @property
    def options_digest(self) -> str:
        """Keeps apart the ids of two entries that differ only in their options."""
        text = "\0".join(self.options).encode()
        return "o" + hashlib.sha256(text).hexdigest()[:6] if self.options else ""
