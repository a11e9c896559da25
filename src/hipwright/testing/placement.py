"""Puts a trial's arrays into a device's memory, hard against unmapped pages."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from hipwright.errors import ValidationError
from hipwright.runtime.arrays import HOST, RawArray, dtype_named
from hipwright.runtime.device import Device
from hipwright.runtime.structs import Address
from hipwright.runtime.view import View
from hipwright.testing.trial import GAP, Array

Edge = Literal["start", "end"]


def _span(raw: RawArray) -> int:
    return View(Address(0), raw.shape, raw.strides, raw.dtype).extent.stop


class Placement(ExitStack):
    """Holds the memory until it is closed. The device must be current."""

    def __init__(self, device: Device, edge: Edge) -> None:
        super().__init__()
        self.device, self.edge = device, edge

    def place(self, value: Any, null: bool = False) -> Any:
        """The same value, with a RawArray for each array in it. If `null`, they point nowhere."""
        if isinstance(value, dict):
            return {key: self.place(item, null) for key, item in value.items()}
        if isinstance(value, list):
            return [self.place(item, null) for item in value]
        if not isinstance(value, np.ndarray):
            return value
        strides = tuple(stride // value.itemsize for stride in value.strides)
        place = HOST if self.device.simulated else self.device.name
        raw = RawArray(0, value.shape, strides, dtype_named(str(value.dtype), "An array"), place)
        if null or not value.size:
            return raw
        memory = self.enter_context(self.device.fenced_memory(_span(raw)))
        raw = replace(
            raw, address=memory.start if self.edge == "start" else memory.stop - _span(raw)
        )
        self.device.upload(raw.address, value.ctypes.data, _span(raw), 0)
        return raw

    def clear(self, raw: RawArray) -> None:
        if raw.address:
            gaps = np.full(_span(raw), GAP, np.uint8)
            self.device.upload(raw.address, gaps.ctypes.data, gaps.size, 0)

    def fetch(self, raw: RawArray, like: Array) -> Array:
        """An output, after a check that the gaps between its elements are as they were."""
        memory = np.empty(_span(raw), np.uint8)
        if raw.address:
            self.device.download(memory.ctypes.data, raw.address, memory.size, 0)
        elements: Array = np.ndarray(like.shape, like.dtype, memory, 0, like.strides)
        if memory.size == like.nbytes:
            return elements
        result = elements.copy()
        elements.view(f"u{like.itemsize}")[...] = int.from_bytes(bytes([GAP] * like.itemsize))
        if touched := np.count_nonzero(memory != GAP):
            raise ValidationError(f"{touched} bytes of the output's padding were written.")
        return result
