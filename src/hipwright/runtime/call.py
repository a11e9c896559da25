"""From a request to a result: finds the schedule for these layouts, and runs it on these arrays."""

import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from hipwright.errors import ArgumentError
from hipwright.runtime.arrays import HOST, KINDS, Kind, Layout, host_array
from hipwright.runtime.device import Device
from hipwright.runtime.devices import as_device, default_device
from hipwright.runtime.overlap import OverlapCheck
from hipwright.runtime.schedule import Schedule
from hipwright.runtime.structs import Address, Scalar
from hipwright.runtime.view import View, dense_strides

Planner = Callable[[Schedule, dict[str, View], dict[str, Scalar], Any], None]
# The cache is bounded by arrays, since one grouped call may have tens of thousands.
_MOST_CACHED_ARRAYS = 16384


class Request(NamedTuple):
    """One call. Everything but addresses and the scalars' values decides the schedule."""

    planner: Planner
    arrays: dict[str, Any]  # the names of outputs start with "out"
    scalars: dict[str, float]
    options: Hashable
    device: object
    stream: Any
    gives_list: bool = False


class Route(NamedTuple):
    """What all calls with the same layouts and options share."""

    schedule: Schedule
    on_host: bool
    staged: dict[int, View]  # host buffers that a GPU needs, as they are laid out there
    check_overlap: OverlapCheck | None


_routes: dict[Hashable, Route] = {}
_routes_changing = threading.Lock()
_cached_arrays = 0


def stream_number(stream: Any) -> int:
    """Takes a raw handle, or the stream object of PyTorch, CuPy or cuda.core."""
    number = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if hasattr(number, "__cuda_stream__"):
        number = number.__cuda_stream__()[1]
    if not isinstance(number, int):
        raise ArgumentError(f"{stream!r} is not a stream. Pass its handle, as an integer.")
    return number


class Call:
    """A request with its route found and its outputs allocated."""

    __slots__ = (
        "buffers",
        "keep",
        "kind",
        "layouts",
        "like",
        "request",
        "result",
        "route",
        "scalars",
        "stream",
        "written",
    )

    def __init__(self, request: Request) -> None:
        if not request.arrays:
            raise ArgumentError("The call has no arrays, so there is nothing to plan.")
        self.request = request
        self.keep: list[object] = []
        self.stream = stream = None if request.stream is None else stream_number(request.stream)
        buffers: list[int] = []
        layouts: list[Layout] = []
        self.buffers, self.layouts = buffers, layouts
        for name, array in request.arrays.items():
            address, layout = KINDS[type(array)].describe(array, name, stream, self.keep)
            buffers.append(address)
            layouts.append(layout)
        self.scalars = list(request.scalars.values())
        self.like = next(iter(request.arrays.values()))
        self.kind: Kind = KINDS[type(self.like)]

    def bind(self) -> None:
        request, buffers = self.request, self.buffers
        key = (
            request.planner,
            request.options,
            request.device,
            *request.arrays,
            *request.scalars,
            *self.layouts,
        )
        try:
            route = _routes.get(key)
        except TypeError:
            route = None  # planning says what is wrong
        self.route = route = route or _remember(key, self.plan())
        if route.check_overlap:
            route.check_overlap(buffers)

        outputs, self.written = [], []
        given = [*request.arrays.values()] if route.check_overlap else ()
        for view in route.schedule.outputs:
            if view.address.buffer < len(given):
                array = given[view.address.buffer]
                self.written.append(array)
            else:
                array, address = self.kind.empty(view, self.like)
                buffers.append(address)
            outputs.append(array)
        buffers.append(0)  # the workspace
        self.result = outputs if request.gives_list else outputs[0]

    def plan(self) -> Route:
        request = self.request
        _check_values(request)
        views = {
            name: View(Address(position), tuple(shape), strides, dtype, not misalignment)
            for position, (name, (shape, strides, dtype, misalignment, _)) in enumerate(
                zip(request.arrays, self.layouts, strict=True)
            )
        }
        device, on_host = _place(request, self.layouts)
        check = OverlapCheck(views) if any(name.startswith("out") for name in views) else None
        staged = on_host and not device.simulated
        if staged:
            views = {name: _compact(view) for name, view in views.items()}
        schedule = Schedule(device, len(views))
        request.planner(
            schedule,
            views,
            {name: Scalar(i) for i, name in enumerate(request.scalars)},
            request.options,
        )
        buffers = {
            view.address.buffer: view for view in (*views.values(), *schedule.outputs) if staged
        }
        return Route(schedule, on_host, buffers, check)

    def run(self) -> Any:
        schedule, _, staged, _ = self.route
        if not schedule.device.is_current():
            with schedule.device.current():
                return self.run()
        stream = self.current_stream()
        if staged:
            self._run_staged(stream)
        elif schedule.workspace_bytes:
            self._launch(self.buffers, stream)
        else:
            schedule.run(self.buffers, self.scalars, stream)
        for array in self.written:
            KINDS[type(array)].written(array)
        return self.result

    def current_stream(self) -> int:
        if self.stream is not None:
            return self.stream
        return 0 if self.route.on_host else self.kind.current_stream(self.like)

    def library_workspace(self) -> tuple[Any, int] | None:
        # An allocator that recycles memory by its own current stream is no use on another.
        if self.route.on_host or self.stream is not None:
            return None
        return self.kind.workspace(self.route.schedule.workspace_bytes, self.like)

    def _launch(self, buffers: list[int], stream: int) -> None:
        schedule = self.route.schedule
        if not schedule.workspace_bytes:
            return schedule.run(buffers, self.scalars, stream)
        device = schedule.device
        if schedule.tables and device.is_capturing(stream):
            raise ArgumentError(
                "This call copies descriptors from the host, which a graph cannot replay. "
                "Use .prepare(...) before the capture, and capture the prepared call."
            )
        borrowed = self.library_workspace()
        buffers[-1] = borrowed[1] if borrowed else device.allocate(schedule.workspace_bytes, stream)
        try:
            if schedule.tables:
                schedule.send_tables(buffers, self.scalars, stream)
            return schedule.run(buffers, self.scalars, stream)
        finally:
            if not borrowed:
                device.free(buffers[-1], stream)

    def _run_staged(self, stream: int) -> None:
        """Copies host arrays to the GPU, and the outputs back."""
        schedule, device = self.route.schedule, self.route.schedule.device
        outputs = {view.address.buffer for view in schedule.outputs}
        buffers, downloads = [0] * len(self.buffers), []
        with ExitStack() as cleanup:
            for buffer in schedule.buffers_used() & self.route.staged.keys():
                view = self.route.staged[buffer]
                strides = self.layouts[buffer][1] if buffer < len(self.layouts) else view.strides
                own = host_array(self.buffers[buffer], view.shape, strides, view.dtype.size)
                same = view.laid_out(view.shape, strides).byte_strides == view.byte_strides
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
            self._launch(buffers, stream)
            for buffer, own, dense, memory in downloads:
                device.download(memory.ctypes.data, buffers[buffer], memory.nbytes, stream)
                if memory is not own:
                    own[...] = dense


def _check_values(request: Request) -> None:
    """What a planner would never notice, since it looks values up by name."""
    try:
        hash((request.options, request.device))
    except TypeError as error:
        raise ArgumentError(f"An option of the call has the wrong type ({error}).") from None
    if "out" in request.scalars:
        raise ArgumentError("out is a number. Pass an array, or leave it out.")
    for name in (*request.arrays, *request.scalars):
        if name.count("[") > request.gives_list:
            raise ArgumentError(f"{name.rpartition('[')[0]} is a list. Pass it as one array.")


def _place(request: Request, layouts: Sequence[Layout]) -> tuple[Device, bool]:
    """The device that runs the call, and whether the arrays are on the host."""
    first, place = next(iter(request.arrays)), layouts[0][4]
    for name, layout in zip(request.arrays, layouts, strict=True):
        if layout[4] != place:
            raise ArgumentError(
                f"{first} is on {place} and {name} is on {layout[4]}. Move them together."
            )
    if place == HOST:
        return default_device(layouts[0][2]) if request.device is None else as_device(
            request.device
        ), True
    if request.device is not None and as_device(request.device) is not as_device(place):
        raise ArgumentError(
            f"The arrays are on {place}, not on {request.device}. Leave device= out."
        )
    return as_device(place), False


def _compact(view: View) -> View:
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


def _remember(key: Hashable, route: Route) -> Route:
    global _cached_arrays
    route.schedule.load()
    with _routes_changing:
        if key not in _routes:
            while _routes and _cached_arrays + route.schedule.array_count > _MOST_CACHED_ARRAYS:
                _cached_arrays -= _routes.pop(next(iter(_routes))).schedule.array_count
            _routes[key] = route
            _cached_arrays += route.schedule.array_count
    return route
