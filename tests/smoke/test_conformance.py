"""What `hipwright check` runs, for each target, dtype and family."""

import pytest
from support import FAMILIES, assert_conforms, assert_suite_reaches_every_kernel
from upstream_cases import cases_in, grouped_cases


@pytest.mark.parametrize("family", FAMILIES)
def test_smoke_cases_pass_and_reach_every_kernel(device, kind, family):
    assert_suite_reaches_every_kernel(device, kind, family)


@pytest.mark.parametrize("name", ["tensile_gemm.csv", "conv_fwd.csv"])
def test_small_upstream_cases(device, name):
    assert_conforms(device, "fp16", cases_in(name, most_gflop=0.25))


def test_small_upstream_grouped_cases(device):
    assert_conforms(device, "fp16", grouped_cases(most_gflop=0.25))
