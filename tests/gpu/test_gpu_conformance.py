import pytest
from support import FAMILIES, assert_conforms, assert_suite_reaches_every_kernel
from upstream_cases import cases_in, grouped_cases, stream_k_cases


@pytest.mark.parametrize("family", FAMILIES)
def test_extended_cases_pass_and_reach_every_kernel(gpu, kind, family):
    assert_suite_reaches_every_kernel(gpu, kind, family, "extended")


@pytest.mark.parametrize("name", ["tensile_gemm.csv", "conv_fwd.csv"])
def test_upstream_cases(gpu, name):
    assert_conforms(gpu, "fp16", [case._replace(every_solution=True) for case in cases_in(name)])


def test_upstream_grouped_cases(gpu, kind):
    assert_conforms(gpu, kind, grouped_cases())


@pytest.mark.parametrize("persistent", [False, True])
def test_upstream_stream_k_shapes(gpu, kind, persistent):
    suites = ["smoke", "reduction", *["extended", "regression"] * (kind == "fp16")]
    assert_conforms(gpu, kind, stream_k_cases(gpu, kind, suites, persistent), edges=["end"])


@pytest.mark.parametrize("name", ["deepbench_gemm.csv", "deepbench_conv.csv"])
def test_deepbench(gpu, name, pytestconfig):
    if not pytestconfig.getoption("deepbench"):
        pytest.skip("its references take minutes: ask for it with --deepbench")
    distinct = {case.problem: case for case in cases_in(name)}
    assert_conforms(gpu, "fp16", distinct.values(), edges=["end"])
