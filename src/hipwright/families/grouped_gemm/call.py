"""hipwright.grouped_gemm"""

from functools import lru_cache
from typing import Any, Unpack

from hipwright.errors import ArgumentError
from hipwright.families.grouped_gemm.experts import plan_experts
from hipwright.families.grouped_gemm.lists import plan_list
from hipwright.families.shared.operation import Operation
from hipwright.families.shared.options import Extras, request_of
from hipwright.runtime.request import Request


@lru_cache(maxsize=64)
def _operand_names(groups: int) -> list[str]:
    return [f"{side}[{group}]" for side in "ab" for group in range(groups)]


@Operation
def grouped_gemm(
    a: Any, b: Any, c: Any = None, *, offsets: Any = None, out: Any = None, **extras: Unpack[Extras]
) -> Request:
    """Many GEMMs in one launch.

    Either `a` and `b` are lists of matrices, and so is the result; or `a` is tokens (T, K), `b` is
    experts (E, K, N) and `offsets` holds the row at which each expert's tokens end.
    """
    if offsets is not None:
        return request_of(plan_experts, {"a": a, "b": b, "offsets": offsets}, c, out, extras)
    if not isinstance(a, (list, tuple)) or not isinstance(b, (list, tuple)) or len(a) != len(b):
        raise ArgumentError(
            "Pass two lists of matrices, of one length; or tokens, experts and offsets=."
        )
    arrays = dict(zip(_operand_names(len(a)), (*a, *b)))  # noqa: B905  (a keyword is slow here)
    request = request_of(plan_list, arrays, c, out, extras)
    request.options, request.gives_list = (len(a), request.options), True
    if not a:
        arrays.clear()  # with no group, what the groups share is not used
    return request
