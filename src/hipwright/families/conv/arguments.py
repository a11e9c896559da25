"""The structs of the convolution kernels. Axes are depth, height and width, in that order."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from hipwright.families.shared.arguments import MAX_TENSORS, Divisor, GemmArguments, Program, Tensor
from hipwright.runtime.structs import I32, I64, U32, Pointer


class Axis(NamedTuple):
    input: I32
    output: Divisor
    filter: Divisor
    stride: I32
    dilation: I32
    padding: I32  # on the left
    input_stride: I64


class Geometry(NamedTuple):
    axes: Annotated[Sequence[Axis], 3]
    image_stride: I64
    pixels: Divisor  # of one output image
    channels: Divisor  # of one input group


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
    tensors: Annotated[Sequence[Tensor], MAX_TENSORS]
    program: Program
