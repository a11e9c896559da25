"""The structs of the kernels for narrow groups."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from hipwright.families.conv.arguments import Geometry
from hipwright.families.shared.arguments import (
    MAX_TENSORS,
    Divisor,
    Problem,
    Program,
    Tensor,
)
from hipwright.runtime.structs import I64, U32, Pointer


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
