"""The limits of the convolution that has 32-bit offsets and a bit for each tap."""

import mmap

import numpy as np
import pytest
from support import assert_exact, integers

import hipwright as hw
from hipwright.runtime.library import library_of

NO_RESERVE = 0x4000


@pytest.fixture(autouse=True)
def only_where_it_is_built(device):
    kernels = library_of(device).kernels.values()
    if not any(kernel.traits.get("specialization") == "buffered" for kernel in kernels):
        pytest.skip(f"{device} has no buffered convolution")


def results(x, w, device, **window):
    """Of each implicit GEMM that takes the problem, by specialization."""
    x = np.moveaxis(x, -1, 1)
    found = {"default": [], "buffered": []}
    for solution in hw.conv.solutions(x, w, device=device, **window):
        if (specialization := solution.kernel.traits["specialization"]) in found:
            found[specialization].append(hw.conv(x, w, device=device, solution=solution, **window))
    return found


def assert_taken(found, taken):
    (expected,) = found["default"]
    assert bool(found["buffered"]) == taken
    for result in found["buffered"]:
        assert_exact(result, expected)


@pytest.mark.parametrize(
    ("filter", "taken"),
    [((63,), True), ((9, 7), True), ((3, 3, 7), True), ((64,), False), ((4, 4, 4), False)],
)
def test_up_to_63_taps(device, filter, taken):
    x, w = integers(2, *[5] * len(filter), 8), integers(8, 8, *filter)
    padding = [(size - 1, size + 1) for size in filter]  # some windows see only padding
    assert_taken(results(x, w, device, padding=padding, stride=2), taken)


@pytest.mark.parametrize(("beyond", "taken"), [(0, True), (16, False)])
def test_up_to_2_gib(device, beyond, taken):
    near, w = integers(2, 4, 5, 8), integers(8, 8, 3, 3)
    memory = mmap.mmap(-1, 2**31 + beyond, flags=mmap.MAP_PRIVATE | NO_RESERVE)
    strides = (len(memory) - near[0].nbytes, *near.strides[1:])
    x = np.ndarray(near.shape, near.dtype, memory, 0, strides)
    x[...] = near
    assert_taken(results(x, w, device, padding=1), taken)


@pytest.mark.parametrize(("channels", "taken"), [(4104, True), (30008, False)])
def test_as_many_channels_as_divide_exactly(device, channels, taken):
    x, w = integers(1, 3, 3, channels), integers(8, channels, 3, 3)
    assert_taken(results(x, w, device, padding=1, out_dtype=np.float32), taken)


def test_a_mirrored_image_is_left_to_the_default(device):
    assert_taken(results(integers(2, 4, 5, 8)[:, ::-1], integers(8, 8, 3, 3), device), False)


def test_it_is_preferred_to_the_default(device):
    x, w = np.moveaxis(integers(8, 14, 14, 256), -1, 1), integers(256, 256, 3, 3)
    solutions = hw.conv.solutions(x, w, padding=1, device=device)
    order = [solution.kernel.traits["specialization"] for solution in solutions]
    assert order.index("buffered") < order.index("default")
