"""hipwright.grouped_gemm"""

from typing import Any, Unpack

from hipwright.errors import ArgumentError
from hipwright.families.grouped_gemm.experts import plan_experts
from hipwright.families.grouped_gemm.lists import plan_list
from hipwright.families.shared.operation import Operation
from hipwright.families.shared.options import Extras, sort_arguments
from hipwright.runtime.call import Request


@Operation
def grouped_gemm(
    a: Any, b: Any, c: Any = None, *, offsets: Any = None, out: Any = None, **extras: Unpack[Extras]
) -> Request:
    """Many GEMMs in one launch.

    Either `a` and `b` are lists of matrices, and so is the result; or `a` is tokens (T, K), `b` is
    experts (E, K, N) and `offsets` holds the row at which each expert's tokens end.
    """
    device, stream = extras.get("device"), extras.get("stream")
    if offsets is not None:
        arrays = {"a": a, "b": b, "offsets": offsets}
        scalars, options = sort_arguments(arrays, c, out, extras)
        return Request(plan_experts, arrays, scalars, options, device, stream)
    if not isinstance(a, list | tuple) or not isinstance(b, list | tuple) or len(a) != len(b):
        raise ArgumentError(
            "Pass two lists of matrices, of one length; or tokens, experts and offsets=."
        )
    arrays = {
        f"{name}[{group}]": m for name, side in (("a", a), ("b", b)) for group, m in enumerate(side)
    }
    scalars, options = sort_arguments(arrays, c, out, extras)
    arrays = arrays if a else {}  # with no group, what the groups share is not used
    return Request(plan_list, arrays, scalars, (len(a), options), device, stream, gives_list=True)
