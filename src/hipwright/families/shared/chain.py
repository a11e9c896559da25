"""Recognises the programs that kernels/epilogue/chain.h can run as its fixed stages."""

from collections.abc import Sequence
from typing import Any

from hipwright.families.shared.arguments import VECTOR, Chain, Tensor, Type
from hipwright.fusion.program import Op, Source, Step

_SIXTEEN_BITS = (Type.fp16, Type.bf16)
_ACTIVATIONS = ("silu", "gelu", "gelu_tanh")


def _role(tensor: Tensor, columns: int) -> str | None:
    if tensor.type not in (Type.fp32, *_SIXTEEN_BITS) or (tensor.row_stride | tensor.col_stride) >> 32:
        return None
    if tensor.row_stride and tensor.col_stride:
        whole = tensor.vectors and columns % VECTOR == 0
        return "matrix" if whole and tensor.type in _SIXTEEN_BITS else None
    if tensor.row_stride or tensor.col_stride:
        return "rows" if tensor.row_stride else "columns"
    return "number" if tensor.type == Type.fp32 else None


def _takes_output(out: Tensor, columns: int) -> bool:
    if out.type == Type.fp32:
        return bool(out.vectors) and columns % 2 == 0
    return out.type in _SIXTEEN_BITS and out.col_stride == 2


def _stage(step: Step, roles: Sequence[str | None], at: int) -> tuple[int, dict[str, Any]] | None:
    """The stage that a step would be after stage `at`, and the fields that say so."""
    name, position, factor = Op(step.op).name, step.position, step.factor
    if name in _ACTIVATIONS:
        return 2, {"activation": step.op}
    if step.source == Source.slot:
        return None
    role = roles[position] if step.source == Source.tensor else "constant"
    match name, role:
        case "multiply", "constant" | "number":
            return 0, {}
        case "multiply", "rows":
            return 0, {"row_scales": position}
        case "multiply", "columns":
            return 0, {"col_scales": position}
        case "add", "columns" | "number":
            return 1, {"bias": position, "bias_factor": factor}
        case "add", "matrix":
            fields = {"matrix": position, "matrix_factor": factor, "matrix_comes_first": at <= 1}
            return 1 if at <= 1 else 5, fields
        case "max", "constant":
            return 3, {"has_floor": True, "floor": factor}
        case "min", "constant":
            return 4, {"has_ceiling": True, "ceiling": factor}
        case "multiply", "matrix" if isinstance(factor, float) and factor == 1:
            return 5, {"matrix": position, "matrix_multiplies": True}
    return None


def chain_of(steps: Sequence[Step], tensors: Sequence[Tensor], columns: int) -> Chain | None:
    """The tensors' rows are evenly spaced, and the first is the output."""
    if not _takes_output(tensors[0], columns) or tensors[0].row_stride >> 32:
        return None
    roles, at, scalings = [_role(tensor, columns) for tensor in tensors], 0, 0
    chosen: dict[str, Any] = {}
    for step in steps:
        stage, fields = _stage(step, roles, at) or (-1, {})
        if stage < at or fields.keys() & chosen.keys():
            return None
        at, scalings, chosen = stage, scalings + (stage == 0), chosen | fields
    return Chain(True, scalings, **chosen)
