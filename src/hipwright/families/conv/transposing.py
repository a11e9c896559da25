"""Channels-first output from the kernels for narrow groups, whose lanes hold neighbouring channels.

Storing those one by one is slow, so a large output is written channels-last and then copied.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from hipwright.families.conv.problem import Convolution
from hipwright.families.shared.cost import packing_cycles
from hipwright.families.shared.packing import Packer
from hipwright.runtime.device import Device
from hipwright.runtime.view import View, dense_strides

_SCATTERED_STORE = 3.3  # cycles of a compute unit, for each element


def _scattering_and_copying(device: Device, out: View) -> tuple[float, float]:
    groups, _, _, outputs = out.shape
    if out.byte_strides[2] != out.dtype.size or groups * outputs == 1:
        return 0, 0
    scattering = _SCATTERED_STORE * out.size / device.compute_units
    return scattering, packing_cycles(device, out.size * out.dtype.size)


def transposing_cycles(device: Device, problem: Convolution) -> float:
    return min(_scattering_and_copying(device, problem.tensors["out"]))


@contextmanager
def channels_last_output(packer: Packer, problem: Convolution) -> Iterator[Convolution]:
    """The problem to launch instead, if a copy pays."""
    out = problem.tensors["out"]
    scattering, copying = _scattering_and_copying(packer.schedule.device, out)
    if scattering <= copying:
        yield problem
        return
    stand_in = packer.schedule.scratch(out.shape, out.dtype, dense_strides(out.shape, (3, 0, 2, 1)))
    yield problem._replace(tensors=problem.tensors | {"out": stand_in})
    packer.copy_back(stand_in.transposed(), out.transposed())
