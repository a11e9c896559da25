"""A call that is checked and planned once, and then only launched."""

import weakref
from typing import Any

from hipwright.errors import ArgumentError
from hipwright.runtime.arrays import KINDS
from hipwright.runtime.call import Call, stream_number
from hipwright.runtime.device import Device


class Prepared:
    """Each run reads what the same input arrays hold by then, and writes the same output.

    It owns its workspace and descriptors, so keep it alive as long as a graph that captured it.
    """

    def __init__(self, call: Call) -> None:
        call.bind()
        self._call, self._schedule = call, call.route.schedule
        schedule, device = self._schedule, self._schedule.device
        self.out: Any = call.result
        arrays = (
            *call.request.arrays.values(),
            *(self.out if call.request.gives_list else [self.out]),
        )
        self._memory = [KINDS[type(array)].memory_of(array) for array in arrays]
        if call.route.on_host or not schedule.workspace_bytes:
            return
        with device.current():
            stream = call.current_stream()
            if device.is_capturing(stream):
                raise ArgumentError("Prepare the call before the graph capture begins.")
            self._workspace = call.library_workspace()
            if self._workspace:
                call.buffers[-1] = self._workspace[1]
            else:
                call.buffers[-1] = device.allocate(schedule.workspace_bytes, stream)
                weakref.finalize(self, _release, device, call.buffers[-1]).atexit = False
            schedule.send_tables(call.buffers, call.scalars, stream)
            device.synchronize(stream)  # it may run on any stream from here on

    def __call__(self, stream: Any = None) -> Any:
        call, schedule = self._call, self._schedule
        if call.route.on_host:
            return call.run()
        number = call.current_stream() if stream is None else stream_number(stream)
        if schedule.device.is_current():
            schedule.run(call.buffers, call.scalars, number)
        else:
            with schedule.device.current():
                schedule.run(call.buffers, call.scalars, number)
        for array in call.written:
            KINDS[type(array)].written(array)
        return self.out


def _release(device: Device, address: int) -> None:
    with device.current():
        device.synchronize(None)
        device.free(address, 0)
