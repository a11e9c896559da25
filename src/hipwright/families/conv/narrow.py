"""The instances of the kernels for narrow groups."""

from collections.abc import Iterator
from typing import Any

from hipwright.families.conv import direct
from hipwright.families.shared.algorithm import Operands
from hipwright.families.shared.entry import built_in, product_defines
from hipwright.recipe.base import Instance
from hipwright.targets import Target, TargetId

# The specializations that are not an implicit GEMM, and the numbers of groups that each can merge.
MERGING = {"halo": (1, 2, 4, 8), "folded": (1,), "direct": (1, 2, 4, 8), "depthwise": (8,)}
_THREADS = 256

Run = tuple[int, ...]  # pixels and channels


def _default_runs(target: Target, specialization: str, merged: int) -> list[Run]:
    """Hopper has several, so that one of them divides a line with little left over."""
    if specialization == "folded":
        return [(4, 32)]
    if target.matrix != "wgmma":
        return [(7, 4) if specialization == "depthwise" else (4 if merged <= 2 else 2, 32)]
    if specialization == "depthwise":
        return [(pixels, 4) for pixels in (3, 5, 6, 7, 10)]
    return [(2, 32), (4, 32), *[(3, 24), (4, 24), (5, 24)] * (merged == 1)]


def check_run(specialization: str | None, merged: int | None, run: Run) -> None:
    pixels, channels = run
    if specialization == "depthwise":
        if pixels > 16 or channels not in (2, 4):
            raise ValueError("A depthwise run has up to 16 pixels, of 2 or 4 channels.")
    elif specialization not in ("halo", "folded"):
        raise ValueError("A run needs the specialization halo, folded or depthwise.")
    elif not 2 <= pixels <= 5 or channels not in ((24, 32) if merged == 1 else (32,)):
        raise ValueError(
            "A run on the matrix cores has 2 to 5 pixels, of 32 channels or, with "
            "merge_groups = 1, of 24."
        )


def narrow_instances(
    target: TargetId,
    kind: str,
    merged: int,
    pinned_run: Run | None,
    name: str,
    digest: str,
    traits: dict[str, Any],
) -> Iterator[Instance]:
    specialization = traits["specialization"]

    def instance(threads: int, defines: dict[str, object], run: Run = ()) -> Instance:
        words = name, f"g{merged}", run and "r{}x{}".format(*run), digest
        return built_in(
            "halo_conv" if specialization == "folded" else f"{specialization}_conv",
            "conv",
            target,
            kind,
            "-".join(word for word in words if word),
            threads,
            0,
            defines | {"HW_MERGED_GROUPS": merged},
            {"b_dtype": kind, **traits, "merge_groups": merged}
            | ({"run": list(run)} if run else {}),
        )

    if specialization == "direct":
        defines = {"HW_A_TYPE": kind, "HW_RUN": direct.RUN, "HW_WORKGROUPS_PER_CU": 4}
        yield instance(direct.THREADS, defines)
        return
    for run in [pinned_run] if pinned_run else _default_runs(target.target, specialization, merged):
        (pixels, channels), workgroups = run, 2
        if specialization != "depthwise":
            band = 16 * pixels, channels
            defines = product_defines(target, (kind, kind), Operands(kind, 2), (*band, 16), band)
        else:
            defines = {"HW_A_TYPE": kind, "HW_RUN_CHANNELS": channels}
            workgroups = 4 if pixels * channels <= 8 else 3 if pixels * channels <= 20 else 2
        yield instance(
            _THREADS,
            defines
            | {
                "HW_RUN": pixels,
                "HW_FOLDS": int(specialization == "folded"),
                "HW_WORKGROUPS_PER_CU": workgroups,
            },
            run,
        )
