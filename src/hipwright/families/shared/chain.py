"""Recognises the programs that kernels/epilogue/chain.h can run as its fixed stages."""

from collections.abc import Sequence
from typing import Any

from hipwright.families.shared.arguments import Chain, Tensor, Type
from hipwright.fusion.program import Op, Source, Step

_SIXTEEN_BITS = (Type.fp16, Type.bf16)
_ACTIVATIONS = ("silu", "gelu", "gelu_tanh")


def _role(tensor: Tensor) -> str | None:
    if not 0 <= tensor.row_stride < 2**32:
        return None
    if not tensor.col_stride:
        return None if tensor.type != Type.fp32 else "rows" if tensor.row_stride else "number"
    if not tensor.vectors:
        return None
    if tensor.row_stride:
        return "matrix" if tensor.type in _SIXTEEN_BITS else None
    return "columns" if tensor.type in (Type.fp32, *_SIXTEEN_BITS) else None


def _stage(step: Step, tensors: Sequence[Tensor], at: int) -> tuple[int, dict[str, Any]] | None:
    """The stage that a step would be after stage `at`, and the fields that say so."""
    name, position, factor = Op(step.op).name, step.position, step.factor
    if name in _ACTIVATIONS:
        return 2, {"activation": step.op}
    if step.source == Source.slot:
        return None
    role = _role(tensors[position]) if step.source == Source.tensor else "constant"
    match name, role:
        case "multiply", "constant" | "number":
            return 0, {}
        case "multiply", "rows":
            return 0, {"row_scales": position}
        case "multiply", "columns" if tensors[position].type == Type.fp32:
            return 0, {"col_scales": position}
        case "add", "columns":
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


def chain_of(steps: Sequence[Step], tensors: Sequence[Tensor]) -> Chain | None:
    """The tensors' rows are evenly spaced, and their columns make whole vectors."""
    out, at, scalings = tensors[0], 0, 0
    if out.plain or not out.vectors or out.type not in _SIXTEEN_BITS or out.row_stride >> 32:
        return None
    chosen: dict[str, Any] = {}
    for step in steps:
        stage, fields = _stage(step, tensors, at) or (-1, {})
        if stage < at or fields.keys() & chosen.keys():
            return None
        at, scalings, chosen = stage, scalings + (stage == 0), chosen | fields
    return Chain(True, scalings, **chosen)
