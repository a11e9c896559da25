"""From a request to a result: finds the route for these layouts, and runs it on these arrays.

A small call's time is mostly spent here, so a route works out beforehand all that it can.
"""

import threading
from collections.abc import Hashable, Sequence
from typing import Any

from hipwright.errors import ArgumentError
from hipwright.runtime.arrays import KINDS, Signature, default_stream, describe
from hipwright.runtime.plan import plan
from hipwright.runtime.request import Request
from hipwright.runtime.schedule import WORKSPACE

# The cache is bounded by arrays, since one grouped call may have tens of thousands.
_MOST_CACHED_ARRAYS = 16384


class Route:
    """What all calls with the same layouts and options share. It holds none of their arrays."""

    def __init__(self, request: Request, signatures: Sequence[Signature]) -> None:
        self.schedule, self.on_host, self._staging, self.overlaps = plan(request, signatures)
        schedule, names = self.schedule, list(request.arrays)
        schedule.load()
        self.device, self.first = schedule.device, names[0]
        like = request.arrays[self.first]
        kind = KINDS[type(like)]
        self.current_stream = default_stream if self.on_host else kind.stream_finder(like)
        self._new_workspace = (
            None if self.on_host else kind.workspace_allocator(schedule.workspace_bytes, like)
        )
        self.allocators = [
            kind.allocator(view, like)
            for view in schedule.outputs
            if view.address.buffer >= len(names)
        ]
        self.written = [
            (names[buffer], KINDS[type(request.arrays[names[buffer]])])
            for view in schedule.outputs
            if (buffer := view.address.buffer) < len(names)
        ]

    def run(self, request: Request, buffers: list[int], named_stream: int | None) -> None:
        """Brings its own workspace, unless `buffers` has one with the tables in it."""
        if not self.device.is_current():
            with self.device.current():
                return self.run(request, buffers, named_stream)
        stream = self.current_stream() if named_stream is None else named_stream
        scalars = [*request.scalars.values()] if request.scalars else ()
        if self._staging:
            with self._staging.copies(buffers, stream) as copies:
                self._launch(request, copies, scalars, stream)
        elif self.schedule.workspace_bytes and not buffers[WORKSPACE]:
            self._launch(request, buffers, scalars, stream)
        else:
            self.schedule.run(buffers, scalars, stream)
        for name, kind in self.written:
            kind.written(request.arrays[name])
        return None

    def borrow_workspace(self, request: Request, buffers: list[int]) -> object:
        """Appends its address and returns its owner, or returns None."""
        # An allocator that recycles memory by its own current stream is no use on another.
        if self._new_workspace is None or request.stream is not None:
            return None
        return self._new_workspace(request.arrays[self.first], buffers)

    def _launch(
        self, request: Request, buffers: list[int], scalars: Sequence[float], stream: int
    ) -> None:
        schedule, device = self.schedule, self.device
        if not schedule.workspace_bytes:
            return schedule.run(buffers, scalars, stream)
        if schedule.tables and device.is_capturing(stream):
            raise ArgumentError(
                "This call copies descriptors from the host, which a graph cannot replay. "
                "Use .prepare(...) before the capture, and capture the prepared call."
            )
        buffers = buffers[:WORKSPACE]
        if (owner := self.borrow_workspace(request, buffers)) is None:
            buffers.append(device.allocate(schedule.workspace_bytes, stream))
        try:
            if schedule.tables:
                schedule.send_tables(buffers, scalars, stream)
            return schedule.run(buffers, scalars, stream)
        finally:
            if owner is None:
                device.free(buffers[WORKSPACE], stream)


_routes: dict[Hashable, Route] = {}
_routes_changing = threading.Lock()
_cached_arrays = 0


def run(request: Request) -> Any:
    if not request.arrays:
        return []
    keep: list[object] = []
    route, buffers, result = bind(request, keep)
    route.run(request, buffers, request.stream)
    return result


def bind(request: Request, keep: list[object]) -> tuple[Route, list[int], Any]:
    """The request's route, the addresses of its buffers, and its result, not yet written."""
    arrays = request.arrays
    buffers: list[int] = []
    signatures = describe(arrays, buffers, request.stream, keep)
    key = (request.planner, request.options, request.device, *signatures, *request.scalars)
    try:
        route = _routes.get(key)
    except TypeError:
        route = None  # planning says what is wrong
    if route is None:
        route = _remember(key, Route(request, signatures))

    # A call gives either all of its outputs or none.
    outputs = []
    if route.overlaps:
        route.overlaps.check(buffers)
        for name, _ in route.written:
            outputs.append(arrays[name])
    for allocate in route.allocators:
        outputs.append(allocate(arrays[route.first], buffers))
    buffers.append(0)  # the workspace
    return route, buffers, outputs if request.gives_list else outputs[0]


def forget_routes() -> None:
    """For when there are new kernels to choose from."""
    global _cached_arrays
    with _routes_changing:
        _routes.clear()
        _cached_arrays = 0


def _remember(key: Hashable, route: Route) -> Route:
    global _cached_arrays
    with _routes_changing:
        if key not in _routes:
            while _routes and _cached_arrays + route.schedule.array_count > _MOST_CACHED_ARRAYS:
                _cached_arrays -= _routes.pop(next(iter(_routes))).schedule.array_count
            _routes[key] = route
            _cached_arrays += route.schedule.array_count
    return route
