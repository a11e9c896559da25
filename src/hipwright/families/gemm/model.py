"""The recipe entries `gemm` and `streamk`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Literal

from hipwright.dtypes import KIND_SIZES
from hipwright.families.shared.algorithm import IN_TURNS, Choice, Operands
from hipwright.families.shared.entry import FamilyEntry
from hipwright.recipe.base import Instance, Lowered, Words
from hipwright.targets import TargetId

Layout = Literal["rc", "rr", "cc", "cr"]
Defaults = Mapping[str, Sequence[tuple[Choice, str]]]

# Each row: a configuration, and the layouts that it is built for. "8" stands for 8-bit dtypes,
# which are built in "rc" alone, and "x" for fp8 times bf8.
_WMMA = [
    (Choice(128, 128, 64, {}), "rc rr cc cr 8 x"),
    (Choice(256, 128, 64, {}), "rc rr"),
    (Choice(64, 64, 128, {}), "rc rr"),
    (Choice(32, 64, 128, {"stages": 3}), "rc 8"),
]
_DEFAULTS: Defaults = {
    "mfma": [
        (Choice(128, 128, 128, {}), "rc rr cc cr 8 x"),
        (Choice(256, 256, 64, {"pipeline": "compute"}), "rc rr 8"),
        (Choice(64, 64, 128, {"stages": 2}), "rc rr"),
        (Choice(32, 128, 128, {"stages": 3}), "rc 8"),
    ],
    "wmma11": _WMMA,
    "wmma12": _WMMA,
    "wgmma": [
        (Choice(128, 128, 128, {}), "rc rr cc cr 8 x"),
        (Choice(256, 256, 128, {}), "rc rr cc cr"),
        (Choice(128, 256, 128, {}), "rc rr"),
        (Choice(256, 192, 128, {}), "rc"),
        (Choice(128, 208, 128, {}), "rc"),
        (Choice(128, 192, 128, {}), "rc rr 8"),
        (Choice(128, 176, 128, {}), "rc"),
        (Choice(128, 160, 128, {}), "rc 8"),
        (Choice(128, 144, 128, IN_TURNS), "rc"),
        (Choice(128, 144, 128, {}), "8"),
        (Choice(128, 128, 128, IN_TURNS), "rc rr"),
        (Choice(128, 112, 128, IN_TURNS), "rc"),
        (Choice(128, 112, 128, {}), "8"),
        (Choice(128, 96, 128, {}), "rc 8"),
        (Choice(128, 80, 128, {}), "rc 8"),
        (Choice(256, 128, 128, {}), "8"),
        (Choice(512, 128, 128, {}), "8"),
        (Choice(128, 64, 128, {}), "rc rr 8"),
        (Choice(64, 128, 128, {}), "rc rr"),
        (Choice(64, 96, 128, {}), "rc"),
        (Choice(64, 64, 128, {}), "rc rr cc cr 8"),
        (Choice(64, 48, 128, {}), "8"),
        (Choice(64, 32, 128, {}), "rc 8"),
    ],
}
_OTHER_KIND = {"fp8": "bf8", "bf8": "fp8"}


class MatrixEntry(FamilyEntry):
    """An entry whose operands are plain matrices."""

    layouts: Annotated[list[Layout], Words] | None = None
    """Whether A, then B, is row- or column-major. `rc` is `x @ w.T`. Others are packed first."""

    def defaults(self) -> Defaults:
        return _DEFAULTS

    def instances(self, target: TargetId, kind: str, kinds: list[str]) -> Iterator[Instance]:
        size = KIND_SIZES[kind]
        rows = self.defaults()[str(target.target.matrix)]
        if size == 2:
            default_layouts = dict.fromkeys(w for _, words in rows for w in words.split() if w[1:])
            cells = [(kind, layout, layout) for layout in self.layouts or default_layouts]
        else:
            cells = [(kind, "rc", "8")]
        if _OTHER_KIND.get(kind) in kinds:
            cells.append((_OTHER_KIND[kind], "rc", "x"))
        for b_kind, layout, word in cells:
            operands = Operands(kind, size, layout[0] == "r", layout[1] == "c")
            choices = [choice for choice, words in rows if word in words.split()]
            for tiling in self.tilings(choices, target, operands):
                yield self.matrix_instance(
                    target, (kind, b_kind), operands, tiling, layout, {"layouts": [layout]}
                )


class GemmEntry(MatrixEntry):
    """GEMM. Every instance can run data-parallel, split-K and Stream-K."""

    family: Annotated[Literal["gemm", "streamk"], Lowered] = "gemm"
    """`streamk` builds the same kernels; with a pinned tile it adds that one to them."""

    @property
    def serves(self) -> str:
        return "gemm"
