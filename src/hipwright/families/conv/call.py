"""hipwright.conv"""

from collections.abc import Sequence
from typing import Any, Unpack

from hipwright.families.conv.planner import plan_conv
from hipwright.families.conv.window import Window, frozen
from hipwright.families.shared.operation import Operation
from hipwright.families.shared.options import Extras, request_of
from hipwright.runtime.request import Request


@Operation
def conv(
    x: Any,
    w: Any,
    bias: Any = None,
    stride: int | Sequence[int] = 1,
    padding: int | str | Sequence[int | Sequence[int]] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    *,
    out: Any = None,
    **extras: Unpack[Extras],
) -> Request:
    """Grouped forward convolution in 1, 2 or 3 dimensions, as `torch.nn.functional.conv2d`.

    `x` is (N, C, ...) and `w` is (K, C / groups, ...), in any layout; channels-last is the fastest.
    An axis's padding may be a (left, right) pair. `bias` plays the part of a GEMM's `c`.
    """
    request = request_of(plan_conv, {"x": x, "w": w}, bias, out, extras)
    window = Window(frozen(stride), frozen(padding), frozen(dilation), groups)
    request.options = window, request.options
    return request
