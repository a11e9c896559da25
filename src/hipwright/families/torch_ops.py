"""The three families as PyTorch custom ops, which is how `torch.compile` sees a call.

An op's schema has no room for dicts or fusions. So a call travels as its tensors, its numbers and
a Python literal that says where each of them belongs.
"""

import ast
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch.utils._pytree import tree_any

from hipwright import dtypes
from hipwright.errors import ArgumentError
from hipwright.families.conv.call import conv
from hipwright.families.conv.planner import Shapes
from hipwright.families.gemm.call import gemm
from hipwright.families.grouped_gemm.call import grouped_gemm
from hipwright.families.shared.epilogue import default_output
from hipwright.families.shared.operation import Operation
from hipwright.families.shared.selection import Solution
from hipwright.fusion.definition import Fusion
from hipwright.runtime.arrays import dtype_named
from hipwright.runtime.call import run
from hipwright.runtime.device import Device
from hipwright.runtime.devices import as_device, default_device
from hipwright.runtime.request import Request
from hipwright.runtime.structs import Address
from hipwright.runtime.view import View

_INPUTS = "Tensor[] tensors, Scalar[] numbers, str call"
_POSITIONAL: dict[str, tuple[str, ...]] = {}
_parsed = cache(ast.literal_eval)
_fusion = cache(Fusion)


def is_traced(*arguments: Any) -> bool:
    """Whether PyTorch is recording or faking operations, and would miss a plain launch."""
    if torch.compiler.is_compiling():
        return True
    tracers = torch._C._TorchDispatchModeKey.__members__.values()
    return any(map(torch._C._get_dispatch_mode, tracers)) and tree_any(torch.is_tensor, arguments)


def traced(name: str, *args: Any, **kwargs: Any) -> Any:
    """What PyTorch traces in place of a call."""
    arguments = dict(zip(_POSITIONAL[name][: len(args)], args, strict=True), **kwargs)
    out = arguments.pop("out", None)
    tensors: list[Any] = []
    numbers: list[float] = []
    call = _literal(arguments, tensors, numbers)
    listed = name == "grouped_gemm" and arguments.get("offsets") is None
    outs = [] if out is None else list(out) if listed else [out]
    if torch.is_grad_enabled() and any([tensor.requires_grad for tensor in tensors + outs]):  # noqa: C419
        raise ArgumentError(
            "A tensor requires a gradient, and hipwright computes none. "
            "Call under torch.no_grad() or torch.inference_mode(), or detach it."
        )
    if outs:
        getattr(torch.ops.hipwright, f"{name}_out")(outs, tensors, numbers, call)
    elif tensors:
        outs = getattr(torch.ops.hipwright, name)(tensors, numbers, call)
    return outs if listed else outs[0]


def _literal(value: Any, tensors: list[Any], numbers: list[float]) -> str:
    """Moves tensors and numbers to the lists. A tuple in the text stands for one, or a fusion."""
    if value is None or isinstance(value, bool | str):
        return repr(value)
    if isinstance(value, torch.Tensor):
        tensors.append(value)
        return f"('tensor', {len(tensors) - 1})"
    if isinstance(value, int | float):
        numbers.append(value)
        return f"('number', {len(numbers) - 1})"
    if isinstance(value, Fusion):
        return f"('fusion', {(value.out, value.a, value.b, value.tensors, value.scalars)!r})"
    if isinstance(value, dict):
        items = [f"{key!r}: {_literal(item, tensors, numbers)}" for key, item in value.items()]
        return "{" + ", ".join(items) + "}"
    if isinstance(value, Solution):
        return repr(value.id)
    if isinstance(value, list | tuple):
        return "[" + ", ".join([_literal(item, tensors, numbers) for item in value]) + "]"
    if isinstance(value, Device):
        return repr(value.name)
    return repr(value.__name__ if isinstance(value, type) else str(value))  # a dtype


def _filled(node: Any, tensors: list[Any], numbers: list[Any]) -> Any:
    match node:
        case dict():
            return {key: _filled(item, tensors, numbers) for key, item in node.items()}
        case list():
            return [_filled(item, tensors, numbers) for item in node]
        case ("tensor", position):
            return tensors[position]
        case ("number", position):
            number = numbers[position]
            return int(number) if isinstance(number, int | torch.SymInt) else float(number)
        case ("fusion", fields):
            return _fusion(*fields)
    return node


def _result_dtype(request: Request, arguments: dict[str, Any]) -> Any:
    first = next(iter(request.arrays.values()))
    operand = dtype_named(str(first.dtype).removeprefix("torch."), "The first operand")
    if arguments.get("out_dtype") is None:
        given = {name.partition("[")[0] for name in (*request.arrays, *request.scalars)}
        exact = not given & {"c", "alpha", "scale_a", "scale_b"} and not arguments.get("fusion")
        return getattr(torch, default_output(operand, exact).name)
    name, encoding = dtypes.canonical_name(arguments["out_dtype"]), None
    if name in ("fp8", "bf8"):
        place = request.device
        if first.is_cuda:
            place = f"{'hip' if torch.version.hip else 'cuda'}:{first.device.index}"
        encoding = (as_device(place) if place else default_device(operand)).target_id.target.fp8
    return getattr(torch, dtypes.resolve(name, encoding).name)


def _product(a: Any, b: Any, dtype: Any) -> Any:
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return a.new_empty((*batch, *a.shape[-2:-1], *b.shape[-1:] * (b.ndim > 1)), dtype=dtype)


def _empty_gemm(request: Request, dtype: Any) -> list[Any]:
    return [_product(request.arrays["a"], request.arrays["b"], dtype)]


def _empty_grouped(request: Request, dtype: Any) -> list[Any]:
    arrays = request.arrays
    if not request.gives_list:
        tokens, experts = arrays["a"], arrays["b"]
        return [tokens.new_empty((tokens.shape[0], experts.shape[-1]), dtype=dtype)]
    return [
        _product(a, arrays[f"b{name[1:]}"], dtype) for name, a in arrays.items() if name[:2] == "a["
    ]


def _empty_conv(request: Request, dtype: Any) -> list[Any]:
    x, w = request.arrays["x"], request.arrays["w"]
    shapes = Shapes(tuple(x.shape), tuple(w.shape), request.options[0])  # type: ignore[index]
    strides = shapes.result_strides(View(Address(0), tuple(x.shape), x.stride(), dtypes.FP32))
    return [x.new_empty_strided(shapes.result, strides, dtype=dtype)]


def _register(operation: Operation[Any], empty: Callable[[Request, Any], list[Any]]) -> None:
    """The real op allocates as the fake one does, so the two cannot disagree."""

    def allocate(tensors: list[Any], numbers: list[Any], call: str) -> list[Any]:
        arguments = _filled(_parsed(call), tensors, numbers)
        request = operation.request(**arguments)
        return empty(request, _result_dtype(request, arguments))

    def write(outs: list[Any], tensors: list[Any], numbers: list[Any], call: str) -> None:
        arguments = _filled(_parsed(call), tensors, numbers)
        listed = isinstance(arguments.get("a"), list)
        run(operation.request(**arguments, out=outs if listed else outs[0]))

    def compute(tensors: list[Any], numbers: list[Any], call: str) -> list[Any]:
        outs = allocate(tensors, numbers, call)
        write(outs, tensors, numbers, call)
        return outs

    name, code = f"hipwright::{operation.name}", operation.request.__code__
    _POSITIONAL[operation.name] = code.co_varnames[: code.co_argcount]
    define = torch.library.custom_op
    define(name, compute, mutates_args=(), schema=f"({_INPUTS}) -> Tensor[]").register_fake(
        allocate
    )
    define(
        f"{name}_out", write, mutates_args=["outs"], schema=f"(Tensor(a!)[] outs, {_INPUTS}) -> ()"
    )


_register(gemm, _empty_gemm)
_register(grouped_gemm, _empty_grouped)
_register(conv, _empty_conv)
