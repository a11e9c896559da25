import ml_dtypes
import numpy as np
import pytest
from support import reals

import hipwright as hw
from hipwright.testing import assert_close, compare, default_tolerance


def test_the_report_counts_and_locates():
    expected = np.array([[0, 1, 2], [0, 4, 5]], np.float32)
    report = compare(expected + np.float32([[0, 0, 0.5], [0, 2, 0]]), expected)
    assert (report.wrong, report.total, report.zeros) == (2, 6, 2)
    assert (report.max_error, report.max_error_at, report.passed) == (2, (1, 1), False)


@pytest.mark.parametrize("shape", [(3, 3), (0,)])
def test_two_tensors_of_zeros_do_not_pass(shape):
    with pytest.raises(hw.ValidationError, match="proves nothing"):
        assert_close(np.zeros(shape, np.float16), np.zeros(shape))


@pytest.mark.parametrize(("ours", "theirs"), [(np.nan, 1), (1, np.nan), (np.inf, 1), (1, np.inf)])
def test_what_is_not_finite_is_wrong(ours, theirs):
    assert compare(np.float32([ours, 1]), np.float32([theirs, 1])).wrong == 1


@pytest.mark.parametrize(("dtype", "dropped"), [(np.float16, 13), (ml_dtypes.bfloat16, 16)])
def test_the_default_takes_rounding_and_not_truncation(dtype, dropped):
    exact = reals(1000, dtype=np.float32)
    truncated = (exact.view(np.uint32) >> dropped << dropped).view(np.float32).astype(dtype)
    assert compare(exact.astype(dtype), exact, accumulations=256)
    assert not compare(truncated, exact, accumulations=256)
    assert compare(truncated, exact, rtol=0.01)


def test_tolerances_follow_dtype_and_length():
    assert default_tolerance("bf16").rtol == 8 * default_tolerance("fp16").rtol
    assert default_tolerance("fp32", 8192).atol > 10 * default_tolerance("fp32", 16).atol
    assert default_tolerance("int32", 8192) == (0, 0)


def test_a_float64_result_can_be_judged():
    assert compare(np.float64([1, 2]), [1, 2 + 1e-9])
    assert not compare(np.float64([1, 2]), [1, 2.001])


def test_shapes_do_not_broadcast():
    with pytest.raises(hw.ValidationError, match="shape"):
        compare(np.ones((2, 1), np.float32), np.ones(2))
