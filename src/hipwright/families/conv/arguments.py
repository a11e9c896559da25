"""The structs of the convolution kernels. Axes are depth, height and width, in that order."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from hipwright.families.shared.arguments import (
    Divisor,
    GemmArguments,
)
from hipwright.runtime.structs import I32, I64, U32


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


class ConvArguments(NamedTuple):
    gemm: GemmArguments  # its batches are the groups
    geometry: Geometry
