"""Launches one of a package's kernels, on whichever device its arguments are."""

import ctypes
import math
import operator
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any, NoReturn

from hipwright.errors import ArgumentError, NoKernelError
from hipwright.loading.parameters import Array, array_of, check_pointer, packed_value
from hipwright.loading.staging import staged
from hipwright.runtime.arrays import HOST, KINDS, is_array
from hipwright.runtime.device import Device, Dim3, Geometry
from hipwright.runtime.devices import as_device, devices_for_host_arrays
from hipwright.runtime.index import Kernel, Pack, installed_packs
from hipwright.runtime.library import packs_for
from hipwright.runtime.request import stream_number

Extent = int | Sequence[int]


class LoadedKernel:
    def __init__(self, package: str, label: str, kernels: list[Kernel]) -> None:
        self._package, self._label = package, label
        self._ids = {kernel.id for kernel in kernels}
        self._on_device: dict[Device, tuple[Pack, Kernel] | None] = {}

    def __repr__(self) -> str:
        return f"<{self._package}'s {self._label}>"

    def __call__(
        self,
        *arguments: Any,
        grid: Extent,
        block: Extent,
        shared_bytes: int = 0,
        device: object = None,
        stream: Any = None,
        strided: bool = False,
    ) -> None:
        """GPU arrays are used where they are. Host arrays go to `device`, and come back.

        `shared_bytes` is the size of `extern __shared__` memory. The kernel sees only an array's
        address, so arrays must be contiguous, unless `strided` says that it is told their strides.
        """
        handle = stream_number(stream)
        keep: list[object] = []
        arrays = {
            at: array_of(argument, f"argument {at + 1}", handle, strided, keep)
            for at, argument in enumerate(arguments)
            if is_array(argument)
        }
        where, on_host = self._place(list(arrays.values()), device)
        pack, kernel = self._built_for(where) or self._refuse(where)
        geometry = self._geometry(where, kernel, grid, block, shared_bytes)
        buffer, parameters = self._packed(kernel, arguments, arrays)
        written = [at for at in arrays if parameters[at]["written"]]
        if 0 in geometry.grid:
            return
        if handle is None:
            first = arguments[min(arrays)] if not on_host else None
            handle = 0 if on_host else KINDS[type(first)].stream_finder(first)()
        in_place = nullcontext({at: array.address for at, array in arrays.items()})
        with (
            nullcontext() if where.is_current() else where.current(),
            staged(where, arrays, written, handle) if on_host else in_place as addresses,
        ):
            for at, address in addresses.items():
                ctypes.c_uint64.from_buffer(buffer, parameters[at]["offset"]).value = address
            where.launcher(where.function(pack, kernel), kernel, geometry, buffer)(handle)
        for at in written:
            KINDS[type(arguments[at])].written(arguments[at])

    def _place(self, arrays: list[Array], named: object) -> tuple[Device, bool]:
        """The device that runs it, and whether the arrays are on the host."""
        place, *others = dict.fromkeys(array.place for array in arrays) or [HOST]
        if others:
            raise ArgumentError(f"Arrays are on {place} and on {others[0]}. Move them together.")
        if place == HOST:
            return self._default_device if named is None else as_device(named), True
        if named is not None and as_device(named) is not as_device(place):
            raise ArgumentError(f"The arrays are on {place}, not on {named}. Leave device= out.")
        return as_device(place), False

    @cached_property
    def _default_device(self) -> Device:
        return max(devices_for_host_arrays(self._package), key=lambda d: bool(self._built_for(d)))

    def _built_for(self, device: Device) -> tuple[Pack, Kernel] | None:
        if device not in self._on_device:
            packs = packs_for(device, [self._package])
            found = ((pack, k) for pack in packs for k in pack.kernels if k.id in self._ids)
            self._on_device[device] = next(found, None)
        return self._on_device[device]

    def _refuse(self, device: Device) -> NoReturn:
        packs = installed_packs(self._package)
        having = [p.label for p in packs if any(kernel.id in self._ids for kernel in p.kernels)]
        raise NoKernelError(
            f"There is no {self._label} for {device!r}. It is installed for {', '.join(having)}. "
            f"Use one of those, or build {self._package} with --targets {device.target_id.name}; "
            "`hipwright plan` says why a kernel is left out."
        )

    def _geometry(
        self, device: Device, kernel: Kernel, grid: Extent, block: Extent, shared_bytes: int
    ) -> Geometry:
        groups, threads = _three_axes("grid", grid), _three_axes("block", block)
        if not 1 <= math.prod(threads) <= kernel.threads:
            raise ArgumentError(
                f"{self._label} takes a block of 1 to {kernel.threads} threads, not {block}."
            )
        if any(g * t >= 2**32 for g, t in zip(groups, threads, strict=True)):
            raise ArgumentError(
                "HIP launches fewer than 2^32 threads along an axis. Split the grid."
            )
        room = device.target_id.target.lds_bytes - kernel.lds_bytes
        if not hasattr(shared_bytes, "__index__") or not 0 <= shared_bytes <= room:
            raise ArgumentError(
                f"{self._label} has room for 0 to {room} shared_bytes on {device!r}, not "
                f"{shared_bytes!r}."
            )
        return Geometry(groups, threads, int(shared_bytes))

    def _packed(
        self, kernel: Kernel, arguments: Sequence[Any], arrays: dict[int, Array]
    ) -> tuple["ctypes.Array[ctypes.c_char]", list[dict[str, Any]]]:
        """The arguments as the kernel reads them, less the arrays' addresses."""
        parameters = kernel.arguments["parameters"]
        if len(arguments) != len(parameters):
            types = ", ".join(parameter["type"] for parameter in parameters)
            raise ArgumentError(
                f"{self._label} takes {len(parameters)} arguments ({types}), not {len(arguments)}."
            )
        buffer = ctypes.create_string_buffer(kernel.arguments["bytes"])
        for at, (parameter, argument) in enumerate(zip(parameters, arguments, strict=True)):
            try:
                if parameter["pointer"]:
                    check_pointer(parameter, argument, arrays.get(at))
                else:
                    start, data = parameter["offset"], packed_value(parameter, argument)
                    memoryview(buffer).cast("B")[start : start + len(data)] = data
            except ArgumentError as error:
                start = f"Argument {at + 1} of {self._label} is a `{parameter['type']}`"
                raise type(error)(f"{start}, and {error}") from None
        return buffer, parameters


def _three_axes(what: str, extent: Any) -> Dim3:
    try:
        axes = list(map(operator.index, extent if isinstance(extent, Sequence) else [extent]))
    except TypeError:
        axes = []
    if not 1 <= len(axes) <= 3 or min(axes) < 0:
        raise ArgumentError(f"{what} is {extent!r}. Give one to three integers, none negative.")
    x, y, z = (*axes, 1, 1)[:3]
    return x, y, z
