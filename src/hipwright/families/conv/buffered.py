"""The `buffered` convolution, which has 32-bit offsets and a bit for each tap."""

from hipwright.families.conv.arguments import TapAxis, Taps
from hipwright.families.conv.problem import Convolution
from hipwright.families.shared.helpers import ceil_div
from hipwright.runtime.view import View

_MOST_TAPS = 63
_MOST_INPUT_BYTES = 2**31
_WORD = 2**32


def _group_bytes(x: View) -> int:
    steps = zip(x.shape[1:-1], x.byte_strides[1:-1], strict=True)
    return sum((size - 1) * stride for size, stride in steps) + x.shape[-1] * x.dtype.size


def _tap_steps(problem: Convolution) -> tuple[int, int, int]:
    """For depth, height and width: how many taps lie between two neighbours."""
    _, height, width = (sweep.filter for sweep in problem.sweeps)
    return height * width, width, 1


def _reciprocal(divisor: int, k_bytes: int) -> int:
    """In 32 bits after the point. Zero if every place along K has a quotient of zero."""
    return ceil_div(_WORD, divisor) if divisor < k_bytes else 0


def refusal(problem: Convolution, channels: int, in_place: bool) -> str | None:
    """`channels` includes the padding to whole vectors."""
    x, tap_bytes = problem.x, channels * problem.x.dtype.size
    if problem.taps > _MOST_TAPS:
        return f"it takes filters of up to {_MOST_TAPS} taps"
    if in_place and min(x.byte_strides[1:-1]) < 0:
        return "it takes no input with a negative stride"
    if (_group_bytes(x) if in_place else x.size // x.shape[-1] * tap_bytes) > _MOST_INPUT_BYTES:
        return "it takes up to 2 GiB of input"
    k_bytes = problem.taps * tap_bytes
    divisors = (step * tap_bytes for step in _tap_steps(problem))
    # Rounding a reciprocal up must never carry a quotient to the next whole number.
    if any(k_bytes * (_reciprocal(d, k_bytes) * d - _WORD) >= _WORD for d in divisors):
        return "its 32-bit division is not exact for so many channels"
    return None


def taps_of(problem: Convolution, x: View) -> Taps:
    """`x` is the input as the kernel reads it."""
    tap_bytes = x.shape[-1] * x.dtype.size
    strides = [s.dilation * b for s, b in zip(problem.sweeps, x.byte_strides[2:5], strict=True)]
    covered = [s.filter * stride for s, stride in zip(problem.sweeps, strides, strict=True)]
    axes = [
        TapAxis(
            sum(1 << tap * step for tap in range(sweep.filter)),
            step,
            _reciprocal(step * tap_bytes, problem.taps * tap_bytes),
            (stride - later) % _WORD,
        )
        for sweep, step, stride, later in zip(
            problem.sweeps, _tap_steps(problem), strides, (*covered[1:], tap_bytes), strict=True
        )
    ]
    return Taps(axes, _group_bytes(x))
