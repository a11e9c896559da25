"""The recipe entry `grouped_gemm`."""

from collections.abc import Iterator
from typing import Annotated, Literal

from hipwright.families.gemm.model import Defaults, MatrixEntry
from hipwright.families.shared.algorithm import IN_TURNS, Choice
from hipwright.families.shared.entry import helper
from hipwright.recipe.base import Instance, Lowered, Words
from hipwright.targets import TargetId

_WMMA = [
    (Choice(128, 128, 64, {}), "rc rr 8 x"),
    (Choice(32, 64, 128, {"stages": 3}), "rc"),
]
_DEFAULTS: Defaults = {
    "mfma": [
        (Choice(128, 128, 128, {}), "rc rr 8 x"),
        (Choice(32, 128, 128, {"stages": 3}), "rc"),
    ],
    "wmma11": _WMMA,
    "wmma12": _WMMA,
    "wgmma": [
        (Choice(128, 128, 128, {}), "rc rr 8 x"),
        (Choice(128, 256, 128, {}), "rc rr"),
        (Choice(128, 192, 128, {}), "rc"),
        (Choice(128, 128, 128, IN_TURNS), "rc rr"),
        (Choice(64, 256, 128, IN_TURNS), "rc rr"),
        (Choice(64, 128, 128, {}), "rc rr 8"),
    ],
}


class GroupedGemmEntry(MatrixEntry):
    """Grouped GEMM: lists of problems, and mixture-of-experts layers."""

    family: Annotated[Literal["grouped_gemm"], Lowered] = "grouped_gemm"
    layouts: Annotated[list[Literal["rc", "rr"]], Words] | None = None  # type: ignore[assignment]
    """Whether B is column-major (`rc`, the fast path) or row-major. Others are packed first."""

    def defaults(self) -> Defaults:
        return _DEFAULTS

    def helpers(self, target: TargetId) -> Iterator[Instance]:
        yield from super().helpers(target)
        yield helper("spans", target)
