"""Copies arrays whose strides a kernel cannot take into ones that it can."""

import math
from collections.abc import Sequence

from hipwright.errors import ArgumentError
from hipwright.families.shared.arguments import (
    MAX_COPY_AXES,
    Copy,
    CopyAxis,
    Divisor,
    PackArguments,
)
from hipwright.families.shared.helpers import HELPER_THREADS, ceil_div, check_extent, helper_kernel
from hipwright.runtime.schedule import WORKSPACE, Schedule
from hipwright.runtime.structs import round_up
from hipwright.runtime.view import ALIGNMENT, View, dense_strides

_CACHE_LINE = 128
_WORKGROUPS_PER_CU = 16


class Packer:
    """Gathers copies, so that `flush` can do them all in one launch."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self._copies: list[Copy] = []
        self._targets: set[int] = set()

    def merged(self, view: View, *counts: int) -> View:
        """`view.merged(*counts)`, through a dense copy if need be. Broadcasts stay."""
        if direct := view.merged(*counts):
            return direct
        stored, at = list(view.shape), 0
        for count in counts:
            if not any(view.byte_strides[at : at + count]):
                stored[at : at + count] = [1] * count
            at += count
        dense = self.schedule.scratch(stored, view.dtype)
        self.copy(view.laid_out(stored, view.strides), dense)
        result = dense.broadcast(view.shape, "").merged(*counts)
        assert result
        return result

    def aligned_rows(self, view: View, keep_broadcast: int = 0, tight: bool = False) -> View:
        """A copy whose rows are aligned, and padded with zeros to whole vectors.

        The first `keep_broadcast` axes stay broadcast if they are. Unless `tight`, long rows start
        on cache lines.
        """
        *outer, columns = view.shape
        stored = [
            1 if axis < keep_broadcast and not view.strides[axis] else extent
            for axis, extent in enumerate(outer)
        ]
        size = view.dtype.size
        padded = (
            round_up(
                columns * size,
                ALIGNMENT if tight or columns * size < 4 * _CACHE_LINE else _CACHE_LINE,
            )
            // size
        )
        rows = self.schedule.scratch((*stored, padded), view.dtype)
        shape = (*stored, columns)
        self.copy(view.laid_out(shape, view.strides), rows.laid_out(shape, rows.strides), pad=True)
        return rows.laid_out(shape, rows.strides).broadcast(view.shape, "")

    def copy(self, source: View, target: View, pad: bool = False) -> None:
        if source.address.buffer == WORKSPACE and source.address.offset in self._targets:
            self.flush()
        size, columns = source.dtype.size, source.shape[-1]
        per_vector = ALIGNMENT // size
        *from_strides, from_column = source.byte_strides
        *to_strides, to_column = target.byte_strides
        outer = _outer_axes(source.shape[:-1], from_strides, to_strides)

        def along_row(count: int, vectors: int) -> CopyAxis:
            step = vectors * per_vector
            return CopyAxis(Divisor.of(count), step, step * from_column, step * to_column)

        # Neighbouring threads should read neighbouring addresses, and write whole 32-byte sectors.
        vectors = ceil_div(columns, per_vector)
        if outer and vectors > 2 and 0 < abs(outer[0].from_stride) < abs(from_column):
            axes = [along_row(2, 1), outer[0], along_row(ceil_div(vectors, 2), 2), *outer[1:]]
        else:
            axes = [along_row(vectors, 1), *outer]
        if len(axes) > MAX_COPY_AXES:
            raise ArgumentError(
                f"An array of shape {source.shape} has too many irregular axes. Pass a "
                "contiguous copy."
            )
        whole = pad or (target.has_aligned_rows and columns % per_vector == 0)
        count = check_extent("vectors to rearrange", math.prod(axis.extent.value for axis in axes))
        self._copies.append(
            Copy(
                source.address,
                target.address,
                from_column,
                0 if whole else to_column or size,
                columns,
                count,
                size,
                len(axes),
                axes,
            )
        )
        self._targets.add(target.address.offset)

    def flush(self) -> None:
        schedule, copies = self.schedule, self._copies
        most = schedule.device.compute_units * _WORKGROUPS_PER_CU
        # A graph cannot replay the upload of a table, so a call that needs none gets none here.
        batches = (
            [copies] if len(copies) > 16 else [copies[i : i + 2] for i in range(0, len(copies), 2)]
        )
        for batch in batches:
            each = min(
                ceil_div(max(c.vectors for c in batch), HELPER_THREADS),
                max(2 * most // len(batch), 4),
                most,
            )
            table, inline = (schedule.table(batch), []) if len(batch) > 2 else (None, batch)
            schedule.launch(
                helper_kernel(schedule, "pack"),
                each * len(batch),
                PackArguments(table, Divisor.of(each), inline),
            )
        self._copies, self._targets = [], set()

    def writable(self, out: View, *counts: int) -> tuple[View, View | None]:
        """`out` with its axes merged. If that takes a stand-in, also that, for `copy_back`."""
        if direct := out.merged(*counts):
            return direct, None
        stand_in = self.schedule.scratch(out.shape, out.dtype, dense_strides(out.shape))
        return self.merged(stand_in, *counts), stand_in

    def copy_back(self, stand_in: View | None, out: View) -> None:
        if stand_in:
            self.copy(stand_in, out)
            self.flush()


def _outer_axes(
    shape: Sequence[int], from_strides: Sequence[int], to_strides: Sequence[int]
) -> list[CopyAxis]:
    """In the source's order, and merged where both sides allow it."""
    merged: list[tuple[int, int, int]] = []
    for extent, source, target in sorted(
        zip(shape, from_strides, to_strides, strict=True), key=lambda axis: abs(axis[1])
    ):
        if merged and (source, target) == (
            merged[-1][0] * merged[-1][1],
            merged[-1][0] * merged[-1][2],
        ):
            merged[-1] = (merged[-1][0] * extent, *merged[-1][1:])
        elif extent > 1:
            merged.append((extent, source, target))
    return [CopyAxis(Divisor.of(extent), 0, source, target) for extent, source, target in merged]
