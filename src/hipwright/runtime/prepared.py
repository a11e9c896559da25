"""A call that is checked and planned once, and then only launched."""

import weakref
from typing import Any

from hipwright.errors import ArgumentError
from hipwright.runtime.arrays import KINDS
from hipwright.runtime.call import bind
from hipwright.runtime.device import Device
from hipwright.runtime.request import Request, stream_number
from hipwright.runtime.schedule import WORKSPACE


class Prepared:
    """Each run reads what the same input arrays hold by then, and writes the same output.

    It owns its workspace and descriptors, so keep it alive as long as a graph that captured it.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self._keep: list[object] = []
        self.out: Any
        self._route, self._buffers, self.out = bind(request, self._keep)
        outputs = self.out if request.gives_list else [self.out]
        self._keep += [
            KINDS[type(array)].memory_of(array) for array in (*request.arrays.values(), *outputs)
        ]
        if self._route.schedule.workspace_bytes and not self._route.on_host:
            with self._route.device.current():
                self._set_up_workspace()

    def _set_up_workspace(self) -> None:
        route, buffers, device = self._route, self._buffers, self._route.device
        stream = route.current_stream() if self._request.stream is None else self._request.stream
        if device.is_capturing(stream):
            raise ArgumentError("Prepare the call before the graph capture begins.")
        del buffers[WORKSPACE]
        self._workspace = route.borrow_workspace(self._request, buffers)
        if self._workspace is None:
            buffers.append(device.allocate(route.schedule.workspace_bytes, stream))
            weakref.finalize(self, _release, device, buffers[WORKSPACE]).atexit = False
        route.schedule.send_tables(buffers, [*self._request.scalars.values()], stream)
        device.synchronize(stream)  # it may run on any stream from here on

    def __call__(self, stream: Any = None) -> Any:
        number = self._request.stream if stream is None else stream_number(stream)
        self._route.run(self._request, self._buffers, number)
        return self.out


def _release(device: Device, address: int) -> None:
    with device.current():
        device.synchronize(None)
        device.free(address, 0)
