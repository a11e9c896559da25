"""The `im2col` convolution, whose input Hopper's copy engine gathers."""

from hipwright.families.conv.problem import Convolution, across_channels, in_whole_vectors
from hipwright.families.shared.matrices import BOX_BYTES
from hipwright.runtime.structs import Sweeps, TensorMap
from hipwright.runtime.view import ALIGNMENT, View

_CORNERS = range(-16, 16)
_MOST_REACH, _MOST_STRIDE = 31, 8


def _sweeps(problem: Convolution) -> Sweeps:
    width_first = problem.sweeps[::-1]
    return Sweeps(
        tuple(-s.left for s in width_first),
        tuple(s.right - (s.filter - 1) * s.dilation for s in width_first),
        tuple(s.stride for s in width_first),
    )


def has_plain_strides(x: View) -> bool:
    return all(0 < b < 2**40 for n, b in zip(x.shape, x.byte_strides, strict=True) if n > 1)


def reads_in_place(problem: Convolution) -> bool:
    x = across_channels(problem.x)
    return x is not None and in_whole_vectors(x, ALIGNMENT) and has_plain_strides(x)


def refusal(problem: Convolution) -> str | None:
    if problem.x.shape[-1] * problem.x.dtype.size % BOX_BYTES:
        return f"it takes only groups whose channels make multiples of {BOX_BYTES} bytes"
    first, last, strides = _sweeps(problem)
    reach = max((s.filter - 1) * s.dilation for s in problem.sweeps)
    if any(c not in _CORNERS for c in first + last) or reach > _MOST_REACH:
        return "it takes padding of up to 15, and filters that reach up to 16 past it"
    return f"it takes strides of up to {_MOST_STRIDE}" if max(strides) > _MOST_STRIDE else None


def map_of(problem: Convolution, x: View, pixels: int) -> TensorMap:
    """`x` is (image, depth, height, width, channel of any group)."""
    _, *strides = x.byte_strides[::-1]
    return TensorMap(
        x.address,
        x.dtype.size,
        x.shape[::-1],
        tuple(stride or ALIGNMENT for stride in strides),
        (BOX_BYTES // x.dtype.size, pixels),
        sweeps=_sweeps(problem),
    )
