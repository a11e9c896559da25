"""Copies a call's host arrays to a GPU, and its outputs back."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from hipwright.runtime.arrays import host_array
from hipwright.runtime.schedule import Schedule
from hipwright.runtime.view import View, dense_strides


def compact(view: View) -> View:
    """The same order of axes and the same broadcasts, with no gaps."""
    order = sorted(range(len(view.shape)), key=lambda axis: abs(view.strides[axis]))
    stored = [
        extent if stride else 1 for extent, stride in zip(view.shape, view.strides, strict=True)
    ]
    strides = (
        new if old else 0
        for new, old in zip(dense_strides(stored, order), view.strides, strict=True)
    )
    return view._replace(strides=tuple(strides), aligned=True)


class Staging:
    def __init__(
        self, schedule: Schedule, on_host: Iterable[View], on_device: Iterable[View]
    ) -> None:
        self._schedule = schedule
        self._on_host = {view.address.buffer: view for view in (*schedule.outputs, *on_host)}
        self._on_device = {view.address.buffer: view for view in (*schedule.outputs, *on_device)}

    @contextmanager
    def copies(self, host_buffers: Sequence[int], stream: int) -> Iterator[list[int]]:
        """Gives the buffers' addresses on the device."""
        schedule, device = self._schedule, self._schedule.device
        outputs = {view.address.buffer for view in schedule.outputs}
        buffers, downloads = [0] * len(host_buffers), []
        with ExitStack() as cleanup:
            for buffer in schedule.buffers_used() & self._on_device.keys():
                given, view = self._on_host[buffer], self._on_device[buffer]
                own = host_array(host_buffers[buffer], view.shape, given.strides, view.dtype.size)
                same = given.byte_strides == view.byte_strides
                memory = own if same else np.empty(len(view.extent), np.uint8)
                dense = host_array(memory.ctypes.data, view.shape, view.strides, view.dtype.size)
                buffers[buffer] = device.allocate(len(view.extent), stream)
                cleanup.callback(device.free, buffers[buffer], stream)
                if buffer in outputs:
                    downloads.append((buffer, own, dense, memory))
                    continue
                if not same:
                    dense[...] = own
                device.upload(buffers[buffer], memory.ctypes.data, len(view.extent), stream)
            yield buffers
            for buffer, own, dense, memory in downloads:
                device.download(memory.ctypes.data, buffers[buffer], memory.nbytes, stream)
                if memory is not own:
                    own[...] = dense
