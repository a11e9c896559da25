"""The structs of the grouped GEMM kernels."""

from typing import NamedTuple

from hipwright.families.shared.arguments import Divisor, Problem, Program, Reduction
from hipwright.runtime.structs import I32, I64, U32, Pointer


class Span(NamedTuple):
    """Where a group's tiles and rows begin. One more span closes the table."""

    first_tile: U32
    first_row: I32


class GroupedArguments(NamedTuple):
    problem: Problem | None  # of all experts together; each group is a range of its rows
    problems: Pointer  # or one for each group
    spans: Pointer
    groups: I32  # with offsets, the last is the rows that no expert takes
    splits: Divisor
    reduction: Reduction
    program: Program


class SpansArguments(NamedTuple):
    offsets: Pointer
    offset_stride: I64
    offset_size: I32
    experts: I32
    rows: I32
    tile_m: Divisor
    tiles_n: U32
    spans: Pointer
