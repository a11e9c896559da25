"""The structs of the kernels for narrow groups."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from hipwright.families.conv.arguments import Geometry
from hipwright.families.shared.arguments import MAX_TENSORS, Divisor, Program, Tensor
from hipwright.runtime.structs import I32, I64, U32, Pointer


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


class Side(NamedTuple):
    """A tile along one axis."""

    tiles: Divisor
    runs: Divisor
    inputs: Divisor  # of its halo; for lines, of one phase
    bytes: U32  # from one of those to the next, in LDS


class Fold(NamedTuple):
    """The filter along a line, where its taps are folded into the halo's channels."""

    channels: Divisor
    channel_stride: I64
    width: U32
    taps: U32
    stride: U32
    dilation: U32
    padding: U32


class Tiles(NamedTuple):
    """How the output is cut up, and where halos lie. See kernels/operands/halo.h.

    Channels come in units, and a workgroup's block of them is whole units.
    """

    input: Pointer
    unit_stride: I64
    unit_chunks: Divisor
    pixel_chunks: Divisor  # of a block
    chunks: U32  # of all units
    images: U32
    blocks: Divisor
    per_block: U32
    workers: U32  # for each block
    sides: Annotated[Sequence[Side], 3]
    tile_images: Divisor
    runs: U32  # of one tile
    jobs: U32  # of one tile
    waves: U32  # that take jobs; any others only fetch, into a second halo
    columns: U32  # of one halo: its chunks, if each phase had a single line
    line_stride: I64  # within a phase
    phases: Divisor
    slide: U32  # how many neighbouring taps share their inputs
    image_bytes: U32
    phase_bytes: U32
    step_bytes: U32  # from one output's window to the next
    staging_start: U32
    offsets_start: U32
    weights_start: U32
    starts: Annotated[Sequence[I32], 2]  # of the halos; the same if there is only one
    fold: Fold | None = None


class Output(NamedTuple):
    plain: U32  # whole vectors of the input's type, with no program
    tensors: Annotated[Sequence[Tensor], MAX_TENSORS]
    program: Program


class DepthwiseConvArguments(NamedTuple):
    tiles: Tiles
    geometry: Geometry
    weights: Pointer
    weight_strides: Annotated[Sequence[I64], 2]  # by channel and tap
    channels: U32
    lanes: Divisor  # that share a run, each with its own channels
    lane_bytes: U32  # of weights, in LDS
    taps: Divisor
    slides: U32
    output: Output


class HaloConvArguments(NamedTuple):
    tiles: Tiles  # a unit is a group, or those that are merged
    geometry: Geometry
    weights: Pointer
    weight_strides: Annotated[Sequence[I64], 3]  # by unit, output and tap
    outputs: I32  # of all units
    unit_outputs: I32
    block_units: U32
    blocks_per_unit: Divisor
    unit_slices: Divisor  # in one block
    slices: Divisor  # of a block
    tap_pieces: Divisor
    pieces: U32  # of K, for one tap of every slide
    padded_pieces: Divisor  # to whole matrix instructions
    row_pieces: Divisor  # of one output's weights in LDS
    row_bytes: U32
    output: Output  # its batches are the units
