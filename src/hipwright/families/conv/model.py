"""The convolution builder: a signature says what is computed, and an algorithm may say how."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hipwright.dtypes import KIND_SIZES
from hipwright.errors import RecipeError
from hipwright.families.conv.narrow import MERGING, check_run, narrow_instances
from hipwright.families.shared.algorithm import (
    CHUNK_BYTES,
    IN_TURNS,
    Algorithm,
    Choice,
    Operands,
    Sizes,
)
from hipwright.families.shared.entry import FamilyEntry
from hipwright.recipe.base import DtypeNames, Instance, Lowered, Model
from hipwright.target_list import split_list
from hipwright.targets import TargetId

Layout = Literal["channels_last", "channels_first", "group_major"]
Specialization = Literal[
    "default", "buffered", "im2col", "1x1", "1x1_stride1", "halo", "folded", "direct", "depthwise"
]

# Each row: a configuration, and the specializations that it is built for. "8" stands for dtypes
# that are not 16 bits wide, which get the default specialization alone.
_DEFAULTS = {
    "mfma": [
        (Choice(128, 128, 128, {}), "default buffered 1x1 1x1_stride1 8"),
        (Choice(128, 64, 128, {}), "buffered"),
    ],
    "wmma11": [
        (Choice(128, 128, 64, {}), "default buffered 1x1 1x1_stride1 8"),
        (Choice(128, 64, 64, {}), "buffered"),
    ],
    "wmma12": [
        (Choice(128, 128, 64, {}), "default buffered 1x1 1x1_stride1 8"),
        (Choice(128, 64, 64, {}), "default buffered"),
    ],
    "wgmma": [
        (Choice(128, 128, 128, {"stages": 4}), "default 1x1 1x1_stride1 8"),
        (Choice(128, 64, 128, {"stages": 4}), "default 1x1_stride1"),
        (Choice(64, 64, 128, {"stages": 4}), "default"),
        (Choice(64, 32, 128, {"stages": 5}), "default 8"),
        (Choice(128, 256, 128, {}), "im2col"),
        (Choice(128, 192, 128, {}), "im2col"),
        (Choice(128, 128, 128, {}), "im2col"),
        (Choice(128, 128, 128, IN_TURNS), "im2col 1x1_stride1"),
        (Choice(256, 64, 128, IN_TURNS), "im2col"),
        (Choice(128, 64, 128, {}), "im2col"),
        (Choice(64, 128, 128, {}), "im2col"),
        (Choice(64, 96, 128, {}), "im2col"),
        (Choice(64, 64, 128, {}), "im2col 1x1_stride1"),
    ],
}
# AMD's emulator cannot check the range of gfx12's buffer loads, so there a recipe has to ask.
_FASTEST = {"mfma": ["buffered"], "wmma11": ["buffered"], "wmma12": [], "wgmma": ["im2col"]}


def _layouts(value: Any) -> Any:
    return [word.replace("-", "_") for word in split_list(value)] if value else value


class ConvSignature(Model):
    """What a convolution computes."""

    spatial_dims: Literal[1, 2, 3] = 3
    """The most spatial axes that the kernels take. Fewer cost a little less."""
    layouts: Annotated[list[Layout], BeforeValidator(_layouts)] | None = None
    """The input layouts that the kernels take; by default any strides at all."""
    dtypes: DtypeNames | None = None
    """Narrows the recipe's dtypes."""
    fusions: list[str] = Field(default_factory=list)
    """The recipe's own fusions that `conv` offers by name, beside the stock ones."""


class ConvAlgorithm(Algorithm):
    """How a convolution is computed. Whatever is left out gets a default for the target."""

    specialization: Annotated[Specialization, Lowered] | None = None
    """`halo`, `folded`, `depthwise` and `direct` suit narrow groups. Others are implicit GEMMs."""
    vector_bytes: Literal[4, 8, 16] | None = None
    """The width of each load from the input. Below 16, it must divide a group's channels."""
    merge_groups: Literal[1, 2, 4, 8] | None = None
    """How many groups make the 32 channels of a `halo` tile, or the 8 of a `direct` vector."""
    run: Annotated[Sizes, Field(min_length=2, max_length=2)] | None = None
    """The pixels of a line and the channels that share inputs: `halo`, `folded` or `depthwise`."""

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        tiled = [key for key in (*Algorithm.model_fields, "vector_bytes") if getattr(self, key)]
        if (self.merge_groups or self.specialization in MERGING) and tiled:
            raise ValueError(
                f"A kernel for narrow groups has no '{tiled[0]}'. Remove it, or use implicit GEMM."
            )
        if self.merge_groups and self.specialization not in (None, *MERGING):
            raise ValueError("Only halo and direct kernels merge groups. Remove merge_groups.")
        if self.specialization == "depthwise" and self.merge_groups not in (None, 8):
            raise ValueError("depthwise has one channel a group, so it merges 8 groups.")
        if self.specialization == "folded" and self.merge_groups not in (None, 1):
            raise ValueError("folded takes one group at a time. Remove merge_groups.")
        wide = self.specialization in ("1x1_stride1", "buffered", "im2col")
        if wide and self.vector_bytes not in (None, CHUNK_BYTES):
            raise ValueError(f"The loads of a {self.specialization} kernel are 16 bytes wide.")
        if self.run:
            check_run(self.specialization, self.merge_groups, self.run)
        return self


class ConvEntry(ConvSignature, ConvAlgorithm, FamilyEntry):
    """Grouped forward convolution in one, two or three dimensions."""

    family: Annotated[Literal["conv"], Lowered] = "conv"

    @classmethod
    def of(cls, signature: ConvSignature, algorithm: ConvAlgorithm | None = None) -> Self:
        how = algorithm.model_dump(exclude_none=True) if algorithm else {}
        return cls(**signature.model_dump(exclude_none=True), **how)

    @property
    def _only_merging(self) -> bool:
        return bool(self.merge_groups) or self.specialization in MERGING

    def why_not(self, target: TargetId, kind: str) -> str | None:
        if self._only_merging and KIND_SIZES[kind] != 2:
            return "kernels for narrow groups take fp16 and bf16 only"
        if self.specialization == "buffered" and target.target.platform != "hip":
            return "buffered convolution needs AMD's buffer loads"
        if self.specialization == "im2col" and target.target.matrix != "wgmma":
            return "im2col convolution needs Hopper's copy engine"
        return super().why_not(target, kind)

    def instances(self, target: TargetId, kind: str, kinds: list[str]) -> Iterator[Instance]:
        pinned = any(getattr(self, key) for key in ConvAlgorithm.model_fields)
        wide = KIND_SIZES[kind] == 2
        if not self._only_merging:
            everything = ["default"]
            if wide and not pinned:
                everything += ["1x1_stride1", *_FASTEST[str(target.target.matrix)]]
            for specialization in [self.specialization] if self.specialization else everything:
                yield from self._implicit(target, kind, specialization)
        if self._only_merging or (wide and not pinned):
            for specialization, counts in MERGING.items():
                for merged in counts:
                    if self.specialization in (None, specialization) and self.merge_groups in (
                        None,
                        merged,
                    ):
                        yield from self._merging(target, kind, specialization, merged)

    def _signature(self, specialization: str) -> tuple[str, dict[str, Any]]:
        layouts = sorted(set(self.layouts or ()))
        traits = {"spatial_dims": self.spatial_dims, "specialization": specialization}
        name = "-".join((f"{self.spatial_dims}d", *layouts, specialization))
        return name, traits | ({"layouts": layouts} if layouts else {})

    def _implicit(self, target: TargetId, kind: str, specialization: str) -> Iterator[Instance]:
        size, vector_bytes = KIND_SIZES[kind], self.vector_bytes or CHUNK_BYTES
        if (
            target.target.matrix == "wgmma"
            and vector_bytes < CHUNK_BYTES
            and self.tile
            and self.tile[0] * 16 > 128 * vector_bytes
        ):
            raise RecipeError(
                f"On sm_90a, {vector_bytes}-byte loads allow at most {8 * vector_bytes} "
                "rows in a tile."
            )
        gathers = specialization not in ("1x1_stride1", "im2col")
        operands = Operands(kind, size, gather_bytes=vector_bytes * gathers)
        word = specialization if size == 2 else "8"
        rows = _DEFAULTS[str(target.target.matrix)]
        name, traits = self._signature(specialization)
        name += f"-v{vector_bytes}" * (vector_bytes != CHUNK_BYTES)
        defines = {
            "HW_SPATIAL_DIMS": self.spatial_dims,
            "HW_POINTWISE": int(specialization == "1x1"),
            "HW_IM2COL": int(specialization == "im2col"),
            "HW_BUFFERED": int(specialization == "buffered"),
        }
        for tiling in self.tilings(
            [c for c, words in rows if word in words.split()], target, operands
        ):
            yield self.matrix_instance(
                target,
                (kind, kind),
                operands,
                tiling,
                name,
                traits | {"vector_bytes": vector_bytes},
                defines,
            )

    def _merging(
        self, target: TargetId, kind: str, specialization: str, merged: int
    ) -> Iterator[Instance]:
        name, traits = self._signature(specialization)
        return narrow_instances(
            target, kind, merged, self.run, name, self.options_digest, traits | self.own_options
        )
