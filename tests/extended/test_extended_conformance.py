import pytest
from support import FAMILIES, assert_conforms, assert_suite_reaches_every_kernel
from upstream_cases import cases_in, grouped_cases, stream_k_cases


@pytest.mark.parametrize("family", FAMILIES)
def test_extended_cases_pass_and_reach_every_kernel(device, kind, family):
    assert_suite_reaches_every_kernel(device, kind, family, "extended")


def test_tensiles_cases(device):
    cases = cases_in("tensile_gemm.csv")
    assert_conforms(
        device, "fp16", [c._replace(every_solution=c.problem.flops < 1e9) for c in cases]
    )


def test_upstream_convolutions(device):
    assert_conforms(device, "fp16", cases_in("conv_fwd.csv"), edges=["end"])


def test_upstream_grouped_cases(device, kind):
    assert_conforms(device, kind, grouped_cases(), edges=["end"])


@pytest.mark.parametrize("persistent", [False, True])
def test_upstream_stream_k_shapes(require, target, kind, persistent):
    device = require(target, kind, cus=4, seed=1)
    suites = ["extended", "reduction", *["regression"] * (kind == "fp16")]
    assert_conforms(device, kind, stream_k_cases(device, kind, suites, persistent), edges=["end"])
