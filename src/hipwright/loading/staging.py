"""Takes host arrays to a device for one launch, and brings back those that it may have written."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from hipwright.loading.parameters import Array
from hipwright.runtime.device import Device
from hipwright.runtime.view import ALIGNMENT


@contextmanager
def staged(
    device: Device, arrays: Mapping[int, Array], written: Collection[int], stream: int
) -> Iterator[dict[int, int]]:
    """Gives each array's address on the device. Arrays that overlap still do there."""
    spans = {
        key: range(array.address + array.extent.start, array.address + array.extent.stop)
        for key, array in arrays.items()
        if array.extent
    }
    shifts: dict[int, int] = {}
    with ExitStack() as cleanup:
        for span, keys in _joined(spans):
            start = _room(device, len(span), stream, cleanup)
            device.upload(start, span.start, len(span), stream)
            shifts |= dict.fromkeys(keys, start - span.start)
        yield {key: arrays[key].address + shift for key, shift in shifts.items()}
        for key in spans.keys() & written:
            device.download(
                spans[key].start, spans[key].start + shifts[key], len(spans[key]), stream
            )
        device.synchronize(stream)


def _joined(spans: Mapping[int, range]) -> list[tuple[range, list[int]]]:
    joined: list[tuple[range, list[int]]] = []
    for key, span in sorted(spans.items(), key=lambda item: item[1].start):
        keys = [key]
        if joined and span.start < joined[-1][0].stop:
            earlier, others = joined.pop()
            span, keys = range(earlier.start, max(earlier.stop, span.stop)), [*others, key]
        joined.append((span, keys))
    return joined


def _room(device: Device, size: int, stream: int, cleanup: ExitStack) -> int:
    if device.simulated:  # up against an unmapped page, so that an overrun is reported
        memory = cleanup.enter_context(device.fenced_memory(size))
        return (memory.stop - size) // ALIGNMENT * ALIGNMENT
    address = device.allocate(size, stream)
    cleanup.callback(device.free, address, stream)
    return address
