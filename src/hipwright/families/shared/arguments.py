"""The structs and enums that the built-in kernels share. Strides are in bytes."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Annotated, NamedTuple

from hipwright.fusion.program import MAX_STEPS, Op, Source, Step
from hipwright.runtime.structs import I32, I64, U8, U32, U64, Map, Pointer

MAX_TENSORS = 12  # the output, C, two scales and eight of a fusion's
MAX_COPY_AXES = 7
VECTOR = 8  # neighbouring columns that one lane of an epilogue takes


class Type(IntEnum):
    fp32 = 0
    int32 = 1
    fp16 = 2
    bf16 = 3
    int8 = 4
    fp8 = 5
    bf8 = 6


class Divisor(NamedTuple):
    """Divides numbers below 2^31 with one multiply and one shift."""

    value: U32
    magic: U32
    shift: U32

    @classmethod
    def of(cls, value: int) -> "Divisor":
        value = max(value, 1)
        shift = (value - 1).bit_length()
        return cls(value, ((1 << shift) - value << 32) // value + 1, shift)


class Tensor(NamedTuple):
    """Something with the output's shape: the output itself, C, a scale or a fusion's operand."""

    data: Pointer
    batch_stride: I64
    image_stride: I64  # a convolution's rows are the pixels of one image after another
    row_stride: I64
    col_stride: I64
    type: I32
    vectors: U8  # whether eight columns can be moved as aligned vectors


class Program(NamedTuple):
    """What becomes of each accumulator on its way to the output."""

    length: I32
    turns_log2: I32  # a wave runs it in several turns if it needs several slots
    adds_atomically: I32
    streamed_tensors: U32  # a bit for each that is read once, row by row: worth a prefetch
    steps: Annotated[Sequence[Step], MAX_STEPS]


class Matrix(NamedTuple):
    data: Pointer
    batch_stride: I64
    stride: I64  # along the axis that is not contiguous
    edge_rows: I32 = 0  # that are left after the last whole box


class Passes(NamedTuple):
    """Says that Hopper can run the program on the sums where they are."""

    taken: U8
    scalings: U8  # the program's first steps, which multiply by numbers
    first_matrix: U8  # the position of the first operand that has the output's shape, or 0


class Problem(NamedTuple):
    a_maps: Annotated[Sequence[Map], 2]  # of whole boxes, and of `edge_rows`
    b_maps: Annotated[Sequence[Map], 2]
    a: Matrix
    b: Matrix
    m: I32
    n: I32
    k: I32
    tensors: Annotated[Sequence[Tensor], MAX_TENSORS]  # the first is the output
    passes: Passes | None = None


class TileOrder(NamedTuple):
    tiles_per_batch: Divisor
    tiles_per_band: Divisor
    band_rows: Divisor
    last_band_rows: Divisor
    full_bands: U32
    dies: Divisor


class Shares(NamedTuple):
    """Whole tiles come first. The rest form pools, whose iterations are shared out evenly."""

    whole_tiles: U32
    workers: U32  # one for each whole tile, and those of every pool
    iterations: Divisor  # of one tile
    pools: Divisor
    pool_tiles: U32
    pool_workers: Divisor
    short_share: Divisor
    long_share: Divisor  # one iteration more
    long_shares: U32


class Reduction(NamedTuple):
    partials: Pointer
    counters: Pointer
    tag: U64  # tells a counter that is in use from whatever recycled memory holds
    fan_in_log2: U32
    in_second_pass: U32 = 0  # each contributor writes a batch of the output, for `map` to sum


class GemmArguments(NamedTuple):
    problem: Problem
    order: TileOrder
    shares: Shares
    reduction: Reduction
    program: Program


class CopyAxis(NamedTuple):
    extent: Divisor
    columns: U32  # how far one step along this axis moves along the copied rows
    from_stride: I64
    to_stride: I64


class Copy(NamedTuple):
    source: Pointer
    target: Pointer
    from_col_stride: I64
    to_col_stride: I64  # 0 for aligned rows, which are padded with zeros to whole vectors
    columns: U32
    vectors: U32
    element_size: I32
    axis_count: I32
    axes: Annotated[Sequence[CopyAxis], MAX_COPY_AXES]


class PackArguments(NamedTuple):
    table: Pointer  # of copies, when there are too many to pass here
    workgroups_per_copy: Divisor
    copies: Annotated[Sequence[Copy], 2]


class MapArguments(NamedTuple):
    vectors: U32
    vectors_per_row: Divisor
    pixels: Divisor
    images: Divisor
    n: I32
    terms: Tensor | None  # partial sums, `term_count` for each batch
    term_count: U32
    sharers_log2: U32  # the waves that each add a part of the same outputs' terms
    tensors: Annotated[Sequence[Tensor], MAX_TENSORS]
    program: Program


ENUMS = (Type, Op, Source)
