"""An array's layout without its address, so that one schedule serves many calls."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from hipwright.dtypes import Dtype
from hipwright.errors import ArgumentError
from hipwright.runtime.structs import Address

ALIGNMENT = 16


def dense_strides(
    shape: Sequence[int], innermost_first: Sequence[int] | None = None
) -> tuple[int, ...]:
    strides, step = [0] * len(shape), 1
    for axis in reversed(range(len(shape))) if innermost_first is None else innermost_first:
        strides[axis] = step
        step *= max(shape[axis], 1)
    return tuple(strides)


class View(NamedTuple):
    address: Address
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    dtype: Dtype
    aligned: bool = True  # whether it starts on a multiple of ALIGNMENT

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def byte_strides(self) -> tuple[int, ...]:
        """With 0 for an axis of one element, whose stride means nothing."""
        size = self.dtype.size
        return tuple(
            stride * size if extent > 1 else 0
            for extent, stride in zip(self.shape, self.strides, strict=True)
        )

    @property
    def extent(self) -> range:
        """The bytes that it spans, counted from its first element."""
        reaches = [
            (extent - 1) * stride
            for extent, stride in zip(self.shape, self.byte_strides, strict=True)
        ]
        low, high = sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0)
        return range(low, high + self.dtype.size) if self.size else range(0)

    @property
    def has_aligned_rows(self) -> bool:
        """Whether the last axis is contiguous, and starts on a multiple of ALIGNMENT throughout."""
        *outer, inner = self.byte_strides
        contiguous = self.shape[-1] == 1 or inner == self.dtype.size
        return self.aligned and contiguous and not any(stride % ALIGNMENT for stride in outer)

    def laid_out(self, shape: Sequence[int], strides: Sequence[int]) -> "View":
        return View(self.address, tuple(shape), tuple(strides), self.dtype, self.aligned)

    def permuted(self, *axes: int) -> "View":
        return self.laid_out([self.shape[a] for a in axes], [self.strides[a] for a in axes])

    def transposed(self) -> "View":
        return self.permuted(*range(len(self.shape) - 2), -1, -2)

    def with_axis(self, at: int) -> "View":
        """With a new axis of one element, which comes to be at `at`."""
        at %= len(self.shape) + 1
        return self.laid_out(
            (*self.shape[:at], 1, *self.shape[at:]), (*self.strides[:at], 0, *self.strides[at:])
        )

    def split(self, axis: int, parts: int) -> "View":
        """With one axis as two, of which the outer has `parts` elements."""
        inner, stride = self.shape[axis] // parts, self.strides[axis]
        return self.laid_out(
            (*self.shape[:axis], parts, inner, *self.shape[axis + 1 :]),
            (*self.strides[:axis], inner * stride, stride, *self.strides[axis + 1 :]),
        )

    def broadcast(self, shape: Sequence[int], name: str) -> "View":
        missing = len(shape) - len(self.shape)
        if missing < 0 or any(
            own not in (1, wanted) for own, wanted in zip(self.shape, shape[missing:], strict=True)
        ):
            raise ArgumentError(
                f"{name} has the shape {self.shape}, which does not broadcast to {tuple(shape)}."
            )
        kept = (
            0 if extent == 1 else stride
            for extent, stride in zip(self.shape, self.strides, strict=True)
        )
        return self.laid_out(shape, (*[0] * missing, *kept))

    def merged(self, *counts: int) -> "View | None":
        """With each run of `counts[i]` axes as one axis; None if the strides do not allow it."""
        shape, strides, at = [], [], 0
        for count in counts:
            extent, stride = 1, 0
            for axis in reversed(range(at, at + count)):
                if extent == 1:
                    stride = self.strides[axis]
                elif self.shape[axis] != 1 and self.strides[axis] != extent * stride:
                    return None
                extent *= self.shape[axis]
            shape.append(extent)
            strides.append(stride)
            at += count
        return self.laid_out(shape, strides)
