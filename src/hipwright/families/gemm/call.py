"""hipwright.gemm"""

from typing import Any, Unpack

from hipwright.families.gemm.planner import plan_gemm
from hipwright.families.shared.operation import Operation
from hipwright.families.shared.options import Extras, request_of
from hipwright.runtime.request import Request


@Operation
def gemm(a: Any, b: Any, c: Any = None, *, out: Any = None, **extras: Unpack[Extras]) -> Request:
    """fusion(alpha * scale_a * scale_b * (a @ b) + beta * c), accumulated in fp32 and rounded once.

    Shapes are those of `a @ b`, with any strides. The result is the same kind of array as `a`.
    """
    return request_of(plan_gemm, {"a": a, "b": b}, c, out, extras)
