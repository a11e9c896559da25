"""PyTorch's tensors. Imported only once a call has been given one."""

from typing import Any

import torch

from hipwright.dtypes import DTYPES
from hipwright.errors import ArgumentError
from hipwright.runtime.arrays import HOST, Kind, Layout, dtype_named
from hipwright.runtime.view import ALIGNMENT, View

_TORCH_DTYPES = {dtype: getattr(torch, name) for name, dtype in DTYPES.items()}
_DTYPES = {theirs: ours for ours, theirs in _TORCH_DTYPES.items()}


class _Places(dict[Any, str]):
    def __missing__(self, device: Any) -> str:
        if device.type not in ("cpu", "cuda"):
            raise ArgumentError(f"A tensor is on '{device}'. Move it to the CPU or a GPU.")
        platform = "hip" if torch.version.hip else "cuda"
        self[device] = HOST if device.type == "cpu" else f"{platform}:{device.index}"
        return self[device]


_PLACES = _Places()


class TorchKind(Kind):
    def describe(
        self, array: Any, name: str, stream: int | None, keep: list[object]
    ) -> tuple[int, Layout]:
        if array.requires_grad and torch.is_grad_enabled():
            raise ArgumentError(
                f"{name} requires a gradient, and hipwright computes none. "
                "Call under torch.no_grad() or torch.inference_mode(), or detach it."
            )
        if array.is_neg():
            raise ArgumentError(f"{name} is a lazily negated view. Pass {name}.resolve_neg().")
        dtype = _DTYPES.get(array.dtype) or dtype_named(str(array.dtype), name)
        try:
            address, strides = array.data_ptr(), array.stride()
        except RuntimeError:
            raise ArgumentError(f"{name} is not a plain dense tensor. Convert it to one.") from None
        return address, (array.shape, strides, dtype, address % ALIGNMENT, _PLACES[array.device])

    def empty(self, view: View, like: Any) -> tuple[Any, int]:
        array = like.new_empty_strided(view.shape, view.strides, dtype=_TORCH_DTYPES[view.dtype])
        return array, array.data_ptr()

    def memory_of(self, array: Any) -> object:
        return array.untyped_storage()  # assigning to .data gives a tensor another

    def current_stream(self, like: Any) -> int:
        return torch._C._cuda_getCurrentRawStream(like.get_device())  # type: ignore[no-any-return]

    def workspace(self, size: int, like: Any) -> tuple[Any, int] | None:
        array = like.new_empty_strided((size,), (1,), dtype=torch.uint8)
        return array, array.data_ptr()

    def written(self, array: Any) -> None:
        torch.autograd.graph.increment_version(array)
