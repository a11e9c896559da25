"""The part of the launcher that HIP's module API and CUDA's driver API have in common."""

import ctypes
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from hipwright.errors import DeviceError
from hipwright.runtime.device import Device
from hipwright.runtime.index import Kernel, Pack

_RELAXED_CAPTURE = 2


class Driver:
    """A loaded runtime. Functions go by the name that both give them, less the prefix."""

    def __init__(self, library: ctypes.CDLL, prefix: str, renamed: Mapping[str, str]) -> None:
        self.library, self._prefix, self._renamed = library, prefix, renamed

    def __getitem__(self, name: str) -> Any:
        return getattr(self.library, self._prefix + self._renamed.get(name, name))

    def call(self, name: str, *arguments: object) -> None:
        if status := self[name](*arguments):
            raise self.failure(name, status)

    def get(self, name: str, kind: Any, *arguments: object) -> Any:
        """Calls a function whose first parameter receives its result."""
        result = kind()
        self.call(name, byref(result), *arguments)
        return result.value

    def failure(self, name: str, status: int) -> DeviceError:
        return DeviceError(
            f"{self[name].__name__} failed with {self.error_name(status)} ({status})."
        )

    def error_name(self, status: int) -> str:
        raise NotImplementedError


class Answer(threading.local):
    """Each thread's own place for a result, for a question that is asked on every call."""

    def __init__(self, kind: Any) -> None:
        self.cell = (kind * 1)()


class Gpu(Device):
    def __init__(self, driver: Driver, ordinal: int) -> None:
        super().__init__()
        self.driver, self.ordinal = driver, ordinal
        name = ctypes.create_string_buffer(256)
        driver.call("DeviceGetName", name, len(name), ordinal)
        self.product = name.value.decode(errors="replace")

    def is_capturing(self, stream: int) -> bool:
        status = c_int()
        self.driver.call("StreamIsCapturing", c_void_p(stream), byref(status))
        return bool(status.value)

    def synchronize(self, stream: int | None) -> None:
        if stream is None:
            self.driver.call("CtxSynchronize")
        else:
            self.driver.call("StreamSynchronize", c_void_p(stream))

    def _load(self, pack: Pack, kernel: Kernel, code: bytes) -> int:
        # Loading may allocate, which a graph capture anywhere in the process would forbid.
        mode = c_int(_RELAXED_CAPTURE)
        self.driver.call("ThreadExchangeStreamCaptureMode", byref(mode))
        try:
            module = self.driver.get("ModuleLoadData", c_void_p, c_char_p(code))
            function: int = self.driver.get(
                "ModuleGetFunction", c_void_p, c_void_p(module), kernel.symbol.encode()
            )
        except DeviceError as error:
            raise DeviceError(
                f"{self} cannot load {kernel.id}: {error} Run: hipwright doctor"
            ) from None
        finally:
            self.driver.call("ThreadExchangeStreamCaptureMode", byref(mode))
        return function

    def allocate(self, size: int, stream: int) -> int:
        address: int = self.driver.get("MemAllocAsync", c_uint64, c_size_t(size), c_void_p(stream))
        return address

    def free(self, address: int, stream: int) -> None:
        self.driver.call("MemFreeAsync", c_uint64(address), c_void_p(stream))

    def upload(self, address: int, host_address: int, size: int, stream: int) -> None:
        # Both runtimes have read pageable memory by the time that this returns.
        self.driver.call(
            "MemcpyHtoDAsync",
            c_uint64(address),
            c_void_p(host_address),
            c_size_t(size),
            c_void_p(stream),
        )

    def download(self, host_address: int, address: int, size: int, stream: int) -> None:
        self.driver.call(
            "MemcpyDtoHAsync",
            c_void_p(host_address),
            c_uint64(address),
            c_size_t(size),
            c_void_p(stream),
        )
        self.synchronize(stream)

    def time_in_graph(self, enqueue: Callable[[int], object], replays: int) -> list[float]:
        """Seconds for each replay of a graph of whatever `enqueue` puts on a stream."""
        driver = self.driver
        with ExitStack() as undo:

            def made(kind: str, create: str, *arguments: object) -> c_void_p:
                handle = c_void_p(driver.get(create, c_void_p, *arguments))
                undo.callback(driver[f"{kind}Destroy"], handle)
                return handle

            stream = made("Stream", "StreamCreate", 0)
            start, end = made("Event", "EventCreate", 0), made("Event", "EventCreate", 0)
            graph = c_void_p()
            driver.call("StreamBeginCapture", stream, _RELAXED_CAPTURE)
            try:
                enqueue(stream.value or 0)
            finally:
                driver.call("StreamEndCapture", stream, byref(graph))
                undo.callback(driver["GraphDestroy"], graph)
            runnable = made("GraphExec", "GraphInstantiateWithFlags", graph, c_uint64(0))
            seconds = []
            for _ in range(replays):
                driver.call("EventRecord", start, stream)
                driver.call("GraphLaunch", runnable, stream)
                driver.call("EventRecord", end, stream)
                driver.call("EventSynchronize", end)
                seconds.append(driver.get("EventElapsedTime", ctypes.c_float, start, end) / 1e3)
            return seconds
