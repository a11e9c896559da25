"""Chooses a request's device, and has its family's planner fill a schedule."""

from collections.abc import Sequence
from typing import NamedTuple

from hipwright.errors import ArgumentError
from hipwright.runtime.arrays import HOST, Layout, Signature
from hipwright.runtime.device import Device
from hipwright.runtime.devices import as_device, default_device
from hipwright.runtime.overlap import OverlapCheck
from hipwright.runtime.request import Request
from hipwright.runtime.schedule import Schedule
from hipwright.runtime.staging import Staging, compact
from hipwright.runtime.structs import Address, Scalar
from hipwright.runtime.view import View


class Plan(NamedTuple):
    schedule: Schedule
    on_host: bool
    staging: Staging | None  # for host arrays on a GPU
    overlaps: OverlapCheck | None  # if the caller gave an output


def plan(request: Request, signatures: Sequence[Signature]) -> Plan:
    layouts = dict(zip(request.arrays, map(Layout.of, signatures), strict=True))
    request.check()
    given = {
        name: View(Address(position), layout.shape, layout.strides, layout.dtype, layout.aligned)
        for position, (name, layout) in enumerate(layouts.items())
    }
    device, on_host = _place(layouts, request.device)
    overlaps = OverlapCheck(given) if any(name.startswith("out") for name in given) else None
    staged = on_host and not device.simulated
    views = {name: compact(view) for name, view in given.items()} if staged else given
    schedule = Schedule(device, len(views))
    scalars = {name: Scalar(position) for position, name in enumerate(request.scalars)}
    request.planner(schedule, views, scalars, request.options)
    staging = Staging(schedule, given.values(), views.values()) if staged else None
    return Plan(schedule, on_host, staging, overlaps)


def _place(layouts: dict[str, Layout], named: object) -> tuple[Device, bool]:
    """The device that runs the call, and whether the arrays are on the host."""
    first = next(iter(layouts))
    place = layouts[first].place
    for name, layout in layouts.items():
        if layout.place != place:
            raise ArgumentError(
                f"{first} is on {place} and {name} is on {layout.place}. Move them together."
            )
    if place == HOST:
        return default_device(layouts[first].dtype) if named is None else as_device(named), True
    if named is not None and as_device(named) is not as_device(place):
        raise ArgumentError(f"The arrays are on {place}, not on {named}. Leave device= out.")
    return as_device(place), False
