"""Cases for what only Hopper has: passes, teams that take turns, the scout and im2col."""

from dataclasses import replace

import pytest
from support import assert_conforms

from hipwright import Fusion
from hipwright.families.conv.window import Sweep
from hipwright.testing.problems import Conv, Experts, Gemm, GemmList
from hipwright.testing.suites import Case

EVERY_PASS = Fusion(
    "min(silu((acc * bias + 2) * 0.5 + 3 * d) * gate, high) + gate",
    tensors=["bias", "d", "gate"],
    scalars=["high"],
)
ARITHMETIC = [
    {"fusion": EVERY_PASS, "scales": True, "alpha": 0.5, "beta": 2.0},
    {"fusion": "bias_gelu", "out_kind": "fp32"},
    {"fusion": "bias_gelu_tanh", "out_kind": "bf16"},
    {"fusion": "clamp", "out_kind": "fp16"},
]


def everywhere(problem, **settings):
    return Case(problem, settings, integers=not problem.fusion, every_solution=True)


@pytest.mark.parametrize("arithmetic", ARITHMETIC)
@pytest.mark.parametrize("columns", [328, 331])
def test_passes_reach_every_edge_of_a_tile(gpu, kind, arithmetic, columns):
    assert_conforms(gpu, kind, [everywhere(Gemm(203, columns, 144, batch=2, **arithmetic))])


@pytest.mark.parametrize("partition", ["data-parallel", "stream-k"])
def test_a_workgroup_fuses_tile_after_tile(gpu, partition):
    problem = Gemm(2900, 2600, 320, fusion="bias_silu_gate")
    assert_conforms(gpu, "fp16", [everywhere(problem, partition=partition)], edges=["end"])


@pytest.mark.parametrize("settings", [{}, {"splits": 2}])
def test_a_workgroup_goes_through_many_groups(gpu, settings):
    sizes = ((260, 264, 200), (40, 520, 0), (130, 67, 72), (0, 8, 8), (300, 136, 8)) * 40
    problems = [
        GemmList(sizes, beta=2.0),
        Experts((150, 0, 3, 65, 0, 0, 290) * 20, 520, 136, unrouted=700, fusion="silu_gate"),
    ]
    assert_conforms(gpu, "fp16", [everywhere(p, **settings) for p in problems], edges=["end"])


WINDOWS = [
    (Sweep(3, 3, 1, 1, 1, 1),),
    (Sweep(300, 4, 8, 5, 15, 0),),
    (Sweep(40, 2, 1, 31, 3, 15),),
    (Sweep(9, 3, 2, 1, 0, 1), Sweep(11, 1, 3, 1, 2, 2)),
    (Sweep(1, 3, 1, 1, 1, 1), Sweep(23, 5, 1, 2, 4, 7)),
    (Sweep(5, 2, 2, 1, 0, 1), Sweep(7, 3, 1, 2, 3, 1), Sweep(9, 2, 3, 3, 2, 0)),
]


@pytest.mark.parametrize("window", WINDOWS)
def test_wide_groups_under_any_window(gpu, window):
    problem = Conv(3, 2, 64, 72, window)
    cases = [
        everywhere(problem),
        everywhere(replace(problem, images=1, groups=1, channels=128), splits=2),
        everywhere(replace(problem, layout="channels_first", beta=1.0)),
        everywhere(replace(problem, layout="group_major", fusion="bias_relu")),
    ]
    ran = assert_conforms(gpu, "fp16", cases)
    assert any("im2col" in name for name in ran) == (gpu.target_id.name == "sm_90a")
