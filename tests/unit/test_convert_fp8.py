import ml_dtypes
import numpy as np
import pytest

import hipwright as hw

PAIRS = [
    (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz),
    (ml_dtypes.float8_e5m2, ml_dtypes.float8_e5m2fnuz),
]
EVERY_BYTE = np.arange(256, dtype=np.uint8)


@pytest.mark.parametrize(("ocp", "fnuz"), PAIRS)
def test_every_ocp_number_keeps_its_value(ocp, fnuz):
    before = EVERY_BYTE.view(ocp).astype(np.float32)
    values, scale = hw.convert_fp8(EVERY_BYTE.view(ocp), 3.0, to="fnuz")
    assert values.dtype == fnuz
    expected = np.where(np.isinf(before), np.nan, 3 * before)
    np.testing.assert_array_equal(values.astype(np.float32) * scale, expected)


@pytest.mark.parametrize(("ocp", "fnuz"), PAIRS)
def test_only_the_smallest_fnuz_numbers_are_rounded(ocp, fnuz):
    values, scale = hw.convert_fp8(EVERY_BYTE.view(fnuz), to="ocp")
    after, before = values.astype(np.float32) * scale, EVERY_BYTE.view(fnuz).astype(np.float32)
    limits = ml_dtypes.finfo(ocp)
    normal = ~(np.abs(before) < float(limits.smallest_normal))
    np.testing.assert_array_equal(after[normal], before[normal])
    np.testing.assert_allclose(after, before, rtol=0, atol=float(limits.smallest_subnormal) / 2)


def test_transposed_weights_stay_transposed():
    weights = np.ones((4, 6), ml_dtypes.float8_e4m3fn).T
    assert hw.convert_fp8(weights, to="fnuz")[0].strides == weights.strides


def test_a_list_of_scales_is_scaled_and_not_repeated():
    _, scale = hw.convert_fp8(np.ones(2, ml_dtypes.float8_e4m3fn), [1.0, 3.0], to="fnuz")
    assert list(scale) == [2, 6]


def test_refusals():
    with pytest.raises(hw.DtypeError, match="8-bit floats"):
        hw.convert_fp8(np.ones(2, np.float16), to="fnuz")
    with pytest.raises(hw.ArgumentError, match="'fnuz' or 'ocp'"):
        hw.convert_fp8(np.ones(2, ml_dtypes.float8_e5m2), to="gfx942")
