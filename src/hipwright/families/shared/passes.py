"""Recognises the programs that kernels/epilogue/passes.h can run."""

from collections.abc import Sequence
from itertools import takewhile

from hipwright.families.shared.arguments import VECTOR, Passes, Tensor, Type
from hipwright.fusion.program import Op, Source, Step

_FLOATS = (Type.fp32, Type.fp16, Type.bf16)
_WITH_A_TENSOR = {Op["add"], Op["multiply"]}
_WITH_NONE = _WITH_A_TENSOR | {Op[name] for name in ("min", "max", "silu", "gelu", "gelu_tanh")}


def are_simple(steps: Sequence[Step]) -> bool:
    """Whether passes can do these steps, given tensors that suit them."""
    allowed = {Source.one: _WITH_NONE, Source.tensor: _WITH_A_TENSOR}
    return all(step.op in allowed.get(Source(step.source), ()) for step in steps)


def _is_matrix(tensor: Tensor) -> bool:
    return bool(tensor.row_stride and tensor.col_stride)


def passes_of(
    steps: Sequence[Step], tensors: Sequence[Tensor], columns: int, kind: str
) -> Passes | None:
    """The tensors' rows are evenly spaced, and the first is the output. `kind` is the operands'."""
    out, *operands = tensors
    if any(t.type not in _FLOATS or (t.row_stride | t.col_stride) >> 32 for t in tensors):
        return None
    in_pairs = out.vectors and columns % 2 == 0
    if not are_simple(steps) or not (in_pairs if out.type == Type.fp32 else out.col_stride == 2):
        return None
    matrix_type = Type.fp16 if kind == "fp16" else Type.bf16
    for matrix in filter(_is_matrix, operands):
        if matrix.type != matrix_type or not matrix.vectors or columns % VECTOR:
            return None

    def scales(step: Step) -> bool:
        by = tensors[step.position]
        is_number = by.type == Type.fp32 and not (by.row_stride or by.col_stride)
        return step.op == Op["multiply"] and (step.source == Source.one or is_number)

    whole = [s for s in steps if s.source == Source.tensor and _is_matrix(tensors[s.position])]

    if any(step.op == Op["multiply"] and step.factor != 1 for step in whole):
        return None
    first_matrix = whole[0].position if whole else 0
    return Passes(True, len(list(takewhile(scales, steps))), first_matrix)
