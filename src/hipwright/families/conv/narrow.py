"""The instances of the kernels for narrow groups."""

from typing import Any

from hipwright.families.conv import direct, halo
from hipwright.families.shared.algorithm import Operands
from hipwright.families.shared.entry import built_in, product_defines
from hipwright.recipe.base import Instance
from hipwright.targets import TargetId

# The specializations that are not an implicit GEMM, and the numbers of groups that each can merge.
MERGING = {"halo": (1, 2, 4, 8), "direct": (1, 2, 4, 8), "depthwise_3x3": (8,)}


def narrow_instance(
    target: TargetId, kind: str, merged: int, name: str, digest: str, traits: dict[str, Any]
) -> Instance:
    specialization = traits["specialization"]
    if specialization == "halo":
        source, threads = "halo_conv", halo.THREADS
        tile = (halo.tile_m(target.target), halo.TILE_N, 16)
        defines = product_defines(
            target, (kind, kind), Operands(kind, 2), tile, (halo.WAVE_ROWS, halo.TILE_N)
        )
        defines["HW_WORKGROUPS_PER_CU"] = 2
    else:
        source, threads = "direct_conv", direct.THREADS
        defines = {
            "HW_A_TYPE": kind,
            "HW_RUN": direct.RUN,
            "HW_WORKGROUPS_PER_CU": 4,
            "HW_FILTER_3X3": int(specialization == "depthwise_3x3"),
        }
    return built_in(
        source,
        "conv",
        target,
        kind,
        "-".join(filter(None, (name, f"g{merged}", digest))),
        threads,
        0,
        defines | {"HW_MERGED_GROUPS": merged},
        {"b_dtype": kind, **traits, "merge_groups": merged},
    )
