"""How a matrix kernel works: what a recipe may pin, and what follows from it."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from hipwright.recipe.base import Lowered, Model

Pipeline = Literal["v1", "v2", "compute", "specialized"]
Scheduler = Literal["intrawave", "interwave"]

CHUNK_BYTES = 16
IN_TURNS: dict[str, Any] = {"scheduler": "interwave"}
STAGING_BYTES = 32  # of LDS, for each vector that a lane of the epilogue takes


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
    """`intrawave`, or `interwave`: waves take turns at multiplying. Not for `compute`."""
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
