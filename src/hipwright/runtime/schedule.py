"""A schedule is the launches that serve one kind of call. Running it only fills in addresses."""

import ctypes
import struct
import threading
from collections.abc import Sequence
from functools import lru_cache
from math import copysign, inf
from typing import Any

from hipwright.dtypes import Dtype
from hipwright.errors import NoKernelError
from hipwright.runtime.device import Device, Geometry
from hipwright.runtime.index import Kernel
from hipwright.runtime.library import library_of
from hipwright.runtime.structs import Address, Packed, fingerprint, round_up
from hipwright.runtime.view import View, dense_strides

WORKSPACE = -1  # the last buffer of a call
_WORKSPACE_ALIGNMENT = 256
_TENSOR_MAP_ALIGNMENT = 64
_FEW_BUFFERS, _FEW_BYTES = 16, 4096  # of a block whose filled bytes are worth keeping
_pack_float = struct.Struct("f").pack_into


class _Block:
    """Packed structs in host memory, whose holes each run fills."""

    def __init__(self, device: Device, values: Sequence[Any]) -> None:
        packed = Packed(values)
        memory = ctypes.create_string_buffer(len(packed.data) + _TENSOR_MAP_ALIGNMENT)
        start = -ctypes.addressof(memory) % _TENSOR_MAP_ALIGNMENT
        self.memory = (ctypes.c_char * len(packed.data)).from_buffer(memory, start)
        self.memory.raw = bytes(packed.data)
        self.bytes = memoryview(self.memory).cast("B")
        self.words = self.bytes[: len(packed.data) // 8 * 8].cast("Q")
        self.addresses = [(hole // 8, buffer, offset) for hole, buffer, offset in packed.addresses]
        self.scalars = packed.scalars
        base = ctypes.addressof(self.memory)
        self.maps = [(device.map_writer(m, base + hole), *m.address) for hole, m in packed.maps]
        self.small = len(packed.data) <= _FEW_BYTES

    def point_at(self, buffers: Sequence[int]) -> None:
        words = self.words
        for word, buffer, offset in self.addresses:
            words[word] = buffers[buffer] + offset
        for write, buffer, offset in self.maps:
            write(buffers[buffer] + offset)

    def fill(self, buffers: Sequence[int], scalars: Sequence[float]) -> None:
        if self.small and len(buffers) <= _FEW_BUFFERS:
            self.bytes[:] = _pointing_at(self, *buffers)
        else:
            self.point_at(buffers)
        for hole, position in self.scalars:
            try:
                _pack_float(self.memory, hole, scalars[position])
            except OverflowError:
                _pack_float(self.memory, hole, copysign(inf, scalars[position]))


@lru_cache(maxsize=4096)
def _pointing_at(block: _Block, *buffers: int) -> bytes:
    """Weights stay put and allocators recycle, so a program comes back to the same addresses."""
    block.point_at(buffers)
    return bytes(block.bytes)


class Schedule:
    """Built once by a family's planner. The call's arrays are its first buffers, in order."""

    def __init__(self, device: Device, array_count: int) -> None:
        self.device, self.library = device, library_of(device)
        self.array_count = array_count
        self.outputs: list[View] = []
        self.workspace_bytes = 0
        self.kernels: list[Kernel] = []
        self.selection: Any = None  # how the main kernel was chosen
        self.tables: list[tuple[_Block, int]] = []
        self._pending: list[tuple[Kernel, Geometry, Any]] = []
        self._launches: list[tuple[_Block, Any]] = []
        self._new_outputs = 0
        self._lock = threading.Lock()

    def output(
        self,
        given: View | None,
        shape: Sequence[int],
        dtype: Dtype,
        strides: Sequence[int] | None = None,
    ) -> View:
        """The caller's `out`, or else an array that each call allocates."""
        if given is None:
            buffer = self.array_count + self._new_outputs
            given = View(
                Address(buffer), tuple(shape), tuple(strides or dense_strides(shape)), dtype
            )
            self._new_outputs += 1
        self.outputs.append(given)
        return given

    def reserve(self, size: int) -> Address:
        address = Address(WORKSPACE, self.workspace_bytes)
        self.workspace_bytes += round_up(size, _WORKSPACE_ALIGNMENT)
        return address

    def scratch(
        self, shape: Sequence[int], dtype: Dtype, strides: Sequence[int] | None = None
    ) -> View:
        view = View(Address(WORKSPACE), tuple(shape), tuple(strides or dense_strides(shape)), dtype)
        return view._replace(address=self.reserve(view.extent.stop))

    def table(self, values: Sequence[Any]) -> Address:
        """Structs that are copied to the device before the launches."""
        block = _Block(self.device, values)
        address = self.reserve(len(block.memory))
        self.tables.append((block, address.offset))
        return address

    def launch(self, kernel: Kernel, workgroups: int, arguments: Any, lds_bytes: int = 0) -> None:
        """`lds_bytes` is for a kernel that was built with none of its own."""
        if kernel.arguments != fingerprint(arguments.__class__):
            raise NoKernelError(
                f"{kernel.id} was built by a hipwright that lays out its arguments differently. "
                "Rebuild the kernels with this one."
            )
        static_lds = not self.device.simulated and self.device.target_id.target.platform == "hip"
        cluster = kernel.traits.get("cluster", 1)
        geometry = Geometry(
            (workgroups * cluster, 1, 1),
            (kernel.threads, 1, 1),
            lds_bytes or (0 if static_lds else kernel.lds_bytes),
            cluster,
            overlaps=True,
        )
        self.kernels.append(kernel)
        self._pending.append((kernel, geometry, arguments))

    def load(self) -> None:
        """Loads the code. Until now, the schedule was only a description."""
        device = self.device
        with device.current():
            for kernel, geometry, arguments in self._pending:
                function = device.function(self.library.pack_of[kernel.id], kernel)
                block = _Block(device, [arguments])
                self._launches.append(
                    (block, device.launcher(function, kernel, geometry, block.memory))
                )
        self._pending.clear()

    def buffers_used(self) -> set[int]:
        blocks = [block for block, _ in (*self.tables, *self._launches)]
        return {buffer for block in blocks for _, buffer, _ in (*block.addresses, *block.maps)}

    def send_tables(self, buffers: Sequence[int], scalars: Sequence[float], stream: int) -> None:
        with self._lock:
            for block, offset in self.tables:
                block.fill(buffers, scalars)
                self.device.upload(
                    buffers[WORKSPACE] + offset,
                    ctypes.addressof(block.memory),
                    len(block.memory),
                    stream,
                )

    def run(self, buffers: Sequence[int], scalars: Sequence[float], stream: int) -> None:
        with self._lock:
            for block, launch in self._launches:
                block.fill(buffers, scalars)
                launch(stream)
