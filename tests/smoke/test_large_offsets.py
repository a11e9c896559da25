"""Small arrays with huge strides, over memory that is never touched between their elements."""

import mmap

import numpy as np
import pytest
from support import assert_exact, integers, product

import hipwright as hw

NO_RESERVE = 0x4000


def spread(array, axis=0):
    """A copy whose last step along an axis lies past 2^32 elements."""
    strides = list(np.moveaxis(np.moveaxis(array, axis, 0).copy(), 0, axis).strides)
    strides[axis] = (2**32 // (array.shape[axis] - 1) // 64 + 1) * 64 * array.itemsize
    size = strides[axis] * array.shape[axis]
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | NO_RESERVE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    copy = np.ndarray(array.shape, array.dtype, memory, 0, strides)
    copy[...] = array
    return copy


@pytest.mark.parametrize("axes", [(0, 0, 0), (1, 2, 1), (2, 1, 2)])
@pytest.mark.parametrize("size", [24, 1040])
def test_gemm(device, axes, size):
    a, b, c = integers(2, size, 48), integers(2, 48, 40), integers(2, size, 40)
    expected, far = product(a, b) + c, list(map(spread, (a, b, c), axes))
    for solution in hw.gemm.solutions(*far, device=device):
        out = spread(np.zeros_like(c), axes[2])
        assert_exact(hw.gemm(*far, out=out, solution=solution, device=device), expected)


def test_experts(device):
    tokens, experts, out = integers(2000, 32), integers(2, 16, 32), np.zeros((2000, 16), "f2")
    far = {"a": spread(tokens), "b": spread(experts).swapaxes(1, 2), "out": spread(out)}
    result = hw.grouped_gemm(**far, offsets=np.int32([1500, 2000]), device=device)
    assert_exact(result[1500:], product(tokens[1500:], experts[1].T))


@pytest.mark.parametrize("channels", [1, 16])
@pytest.mark.parametrize("axis", [0, 1, 3])
def test_conv(device, channels, axis):
    x, w = integers(2, 5, 6, 32), integers(32, channels, 3, 3)
    arguments = {"w": w, "padding": 1, "groups": 32 // channels, "device": device}
    far_x, out = (np.moveaxis(spread(array, axis), 3, 1) for array in (x, x))
    expected = hw.conv(np.moveaxis(x, 3, 1), **arguments)
    for solution in hw.conv.solutions(far_x, **arguments, out=out):
        out[...] = np.nan
        assert_exact(hw.conv(far_x, **arguments, out=out, solution=solution), expected)
