"""The structs of the convolution kernels. Axes are depth, height and width, in that order."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from hipwright.families.shared.arguments import (
    MAX_TENSORS,
    Divisor,
    GemmArguments,
    Problem,
    Program,
    Tensor,
)
from hipwright.runtime.structs import I32, I64, U32, Pointer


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


class DirectConvArguments(NamedTuple):
    input: Pointer
    weights: Pointer
    weight_strides: Annotated[Sequence[I64], 3]  # by output channel, tap and input channel
    geometry: Geometry  # its channels are those of all groups
    runs: U32  # of neighbouring output pixels; a thread takes one
    runs_per_line: Divisor
    channel_blocks: Divisor
    block_vectors: Divisor
    taps: Divisor
    tensors: Annotated[Sequence[Tensor], MAX_TENSORS]
    program: Program


class HaloConvArguments(NamedTuple):
    problem: Problem  # its batches are the groups, unless they are merged
    geometry: Geometry
    tiles_n: Divisor
    batches: Divisor
    padded_width: Divisor
    padded_height: Divisor
    reach: U32  # the padded pixels from a window's first to its last
    pixel_chunks: Divisor
    pixel_bytes: U32  # in LDS
    tap_pieces: Divisor
    plane_pieces: U32  # of K, at one depth of the filter
    row_pieces: Divisor  # the same, padded to whole matrix instructions
    row_bytes: U32
    weights_start: U32
    halo_start: U32
    program: Program
