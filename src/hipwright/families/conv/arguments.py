"""The structs of the convolution kernels. Axes are depth, height and width, in that order."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from hipwright.families.shared.arguments import (
    Divisor,
    GemmArguments,
)
from hipwright.runtime.structs import I32, I64, U32, U64


class Axis(NamedTuple):
    input: I32
    output: Divisor
    filter: Divisor
    stride: I32
    dilation: Divisor
    padding: I32  # on the left
    input_stride: I64
    tap_stride: I64
    first_field: U32  # the lowest bits of this axis's fields in a window's limits; see image.h
    last_field: U32


class Geometry(NamedTuple):
    axes: Annotated[Sequence[Axis], 3]
    image_stride: I64
    pixels: Divisor  # of one output image
    channels: Divisor  # of one input group
    guards: U32  # the top bit of every field


class TapAxis(NamedTuple):
    """One axis of a filter whose taps are numbered in the order of K."""

    leaders: U64  # a bit for each multiple of `step` along this axis
    step: U32  # from one tap's number to its neighbour's
    per_byte: U32  # how many steps a byte of K makes, times 2**32
    jump: U32  # what a step adds to an offset in the input, beyond what the later axes add


class Taps(NamedTuple):
    """For kernels/operands/buffered_image.h."""

    axes: Annotated[Sequence[TapAxis], 3]
    input_bytes: U32  # that one group spans


class ConvArguments(NamedTuple):
    gemm: GemmArguments  # its batches are the groups
    geometry: Geometry
    taps: Taps
