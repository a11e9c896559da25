"""Refuses a call whose output overlaps itself or anything else, other than being its own C."""

from collections.abc import Sequence

import numpy as np

from hipwright.errors import ArgumentError
from hipwright.runtime.arrays import host_array
from hipwright.runtime.view import View

_MOST_WORK = 100_000  # an exact answer is NP-hard in general; past this, assume the worst
_MOST_PAIRS = 64  # with more, sorting the spans is quicker than trying each pair


class OverlapCheck:
    def __init__(self, views: dict[str, View]) -> None:
        self.names, self.views = list(views), list(views.values())
        self.spans = [
            (v.extent.start, v.extent.stop, i) for i, v in enumerate(self.views) if v.size
        ]
        self.written = {i for i, name in enumerate(self.names) if name.startswith("out")}
        for i in self.written:
            _check_distinct_elements(self.names[i], self.views[i])
        position = {name: i for i, name in enumerate(self.names)}
        self.own_c = {
            (out, c)
            for out in self.written
            if (c := position.get(self.names[out].replace("out", "c"))) is not None
            and _same_layout(self.views[out], self.views[c])
        }
        # For each output and other array, the distances between them at which their spans meet.
        self.pairs: list[tuple[int, int, int, int]] | None = None
        if len(self.written) * len(self.spans) <= _MOST_PAIRS:
            self.pairs = [
                (out, other, start - other_stop, stop - other_start)
                for start, stop, out in self.spans
                for other_start, other_stop, other in self.spans
                if out in self.written and other != out
            ]

    def check(self, addresses: Sequence[int]) -> None:
        if self.pairs is None:
            return self._sweep(addresses)
        for out, other, low, high in self.pairs:
            if low < addresses[other] - addresses[out] < high:
                self._check_pair(out, other, addresses)
        return None

    def _sweep(self, addresses: Sequence[int]) -> None:
        spans = sorted(
            [(addresses[i] + start, addresses[i] + stop, i) for start, stop, i in self.spans]
        )
        reach = 0
        for start, stop, _ in spans:
            if start < reach:
                return self._look_closer(spans, addresses)
            reach = stop
        return None

    def _look_closer(self, spans: list[tuple[int, int, int]], addresses: Sequence[int]) -> None:
        # Inputs may overlap each other freely, so they meet only the outputs that are still open.
        outputs: list[tuple[int, int]] = []
        inputs: list[tuple[int, int]] = []
        for start, stop, i in spans:
            outputs = [span for span in outputs if span[0] > start]
            for _, out in outputs:
                self._check_pair(out, i, addresses)
            if i in self.written:
                inputs = [span for span in inputs if span[0] > start]
                for _, other in inputs:
                    self._check_pair(i, other, addresses)
            (outputs if i in self.written else inputs).append((stop, i))

    def _check_pair(self, out: int, other: int, addresses: Sequence[int]) -> None:
        if addresses[out] == addresses[other] and (out, other) in self.own_c:
            return
        if _share_memory(*((addresses[i], self.views[i]) for i in (out, other))):
            raise ArgumentError(
                f"{self.names[out]} overlaps {self.names[other]}. It may be exactly c, "
                "and must otherwise have memory of its own."
            )


def _same_layout(*views: View) -> bool:
    return len({(view.shape, view.byte_strides, view.dtype.size) for view in views}) == 1


def _share_memory(*arrays: tuple[int, View]) -> bool:
    # NumPy does arithmetic on the addresses and never reads them, so device memory works too.
    first, second = (
        host_array(at, view.shape, view.strides, view.dtype.size) for at, view in arrays
    )
    try:
        return bool(np.shares_memory(first, second, max_work=_MOST_WORK))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _check_distinct_elements(name: str, view: View) -> None:
    reach = 1
    for stride, extent in sorted(zip(map(abs, view.strides), view.shape, strict=True)):
        if extent > 1 and stride < reach and view.size:
            raise ArgumentError(
                f"The strides {view.strides} make {name} overlap itself. Pass a dense array."
            )
        reach += (extent - 1) * stride
