"""PyTorch's tensors. Imported only once a call has been given one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from hipwright.dtypes import DTYPES, INT8, Dtype
from hipwright.errors import ArgumentError
from hipwright.runtime.arrays import HOST, Allocator, Kind, Signature, dtype_named
from hipwright.runtime.structs import Address
from hipwright.runtime.view import ALIGNMENT, View

_TORCH_DTYPES = {dtype: getattr(torch, name) for name, dtype in DTYPES.items()}
_DTYPES = {theirs: ours for ours, theirs in _TORCH_DTYPES.items()}
# What Inductor's code allocates with: it skips the dispatcher, and uses the current GPU.
_empty_on_current_gpu = getattr(torch._C._dynamo.guards, "_empty_strided_cuda", None)
_NEAR_NULL = 2**32  # a view of no memory has its offset for an address


def _lacks_memory(array: Any) -> bool:
    """Meta tensors are left to be refused for their device."""
    return bool(array.numel()) and not array.is_meta and not array.untyped_storage().data_ptr()


class TorchKind(Kind):
    def describe(
        self, array: Any, name: str, addresses: list[int], stream: int | None, keep: list[object]
    ) -> Signature:
        if array.requires_grad and torch.is_grad_enabled():
            raise ArgumentError(
                f"{name} requires a gradient, and hipwright computes none. "
                "Call under torch.no_grad() or torch.inference_mode(), or detach it."
            )
        if array.is_neg():
            raise ArgumentError(f"{name} is a lazily negated view. Pass {name}.resolve_neg().")
        try:
            address, shape, strides = array.data_ptr(), array.shape, array.stride()
            if address < _NEAR_NULL and _lacks_memory(array):
                raise ArgumentError(f"{name} is fake or its storage was freed. Pass a real tensor.")
        except RuntimeError:
            raise ArgumentError(f"{name} is not a plain dense tensor. Convert it to one.") from None
        addresses.append(address)
        return name, self, shape, strides, address % ALIGNMENT, array.dtype, array.device

    def dtype(self, described: Any, name: str) -> Dtype:
        return _DTYPES.get(described) or dtype_named(str(described), name)

    def place(self, described: Any) -> str:
        if described.type not in ("cpu", "cuda"):
            raise ArgumentError(f"A tensor is on '{described}'. Move it to the CPU or a GPU.")
        platform = "hip" if torch.version.hip else "cuda"
        return HOST if described.type == "cpu" else f"{platform}:{described.index}"

    def allocator(self, view: View, like: Any) -> Allocator:
        shape, strides = tuple(map(int, view.shape)), tuple(map(int, view.strides))
        dtype, gpu = _TORCH_DTYPES[view.dtype], like.get_device()
        # A subclass decides for itself what its results are.
        plain = like.is_cuda and type(like) in (torch.Tensor, torch.nn.Parameter)
        empty = _empty_on_current_gpu if plain else None
        current_gpu: Any = empty and torch._C._cuda_getDevice

        def allocate(like: Any, addresses: list[int]) -> Any:
            if empty and current_gpu() == gpu:
                array = empty(shape, strides, dtype)
            else:
                array = like.new_empty_strided(shape, strides, dtype=dtype)
            addresses.append(array.data_ptr())
            return array

        return allocate

    def workspace_allocator(self, size: int, like: Any) -> Allocator:
        return self.allocator(View(Address(0), (size,), (1,), INT8), like)

    def stream_finder(self, like: Any) -> Callable[[], int]:
        return partial(torch._C._cuda_getCurrentRawStream, like.get_device())

    def memory_of(self, array: Any) -> object:
        return array.untyped_storage()  # assigning to .data gives a tensor another

    def written(self, array: Any) -> None:
        torch.autograd.graph.increment_version(array)
