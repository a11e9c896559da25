"""What both forms of grouped GEMM share: picking the kernel, and launching it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hipwright.families.grouped_gemm.arguments import GroupedArguments
from hipwright.families.shared.arguments import Divisor, Problem, Program
from hipwright.families.shared.cost import Estimator, Work, packing_cycles, resident_workers
from hipwright.families.shared.helpers import check_extent
from hipwright.families.shared.matrices import Side
from hipwright.families.shared.options import Options
from hipwright.families.shared.partition import reduction
from hipwright.families.shared.selection import Solution, select
from hipwright.families.shared.tiled import is_persistent
from hipwright.runtime.index import Kernel
from hipwright.runtime.schedule import Schedule
from hipwright.runtime.structs import Address
from hipwright.runtime.view import View


class Table(NamedTuple):
    """The groups, as the kernel finds them."""

    groups: int
    most_tiles: int
    spans: Address
    shared: Problem | None = None
    problems: Address | None = None


def sides_of(schedule: Schedule, kernel: Kernel) -> tuple[Side, Side]:
    return Side.both(schedule.device, kernel, kernel.traits["layouts"][0])


def choose(
    schedule: Schedule,
    kernels: list[Kernel],
    pairs: Sequence[tuple[View, View]],
    typical: Work,
    count_tiles: Callable[[int, int], int],
    options: Options,
    problem: str,
) -> Solution:
    """`pairs` are the operands that will be read. `count_tiles` takes a tile's M and N."""
    distinct = {(a[1:], b[1:]): (a, b) for a, b in pairs}.values()

    def judge(kernel: Kernel, options: Options) -> Solution:
        of_a, of_b = sides_of(schedule, kernel)
        packed = 0
        for a, b in distinct:
            if refusal := of_a.refusal(a) or of_b.refusal(b):
                return Solution(kernel, refusal)
            packed += of_a.bytes_to_pack(a) + of_b.bytes_to_pack(b)
        estimator = Estimator(
            schedule.device, kernel, typical, count_tiles(*kernel.traits["tile"][:2])
        )
        before = packing_cycles(schedule.device, packed * len(pairs) // max(len(distinct), 1))
        return estimator.solution(options, before)

    return select(schedule, kernels, judge, options, problem)


def launch_groups(
    schedule: Schedule, solution: Solution, table: Table, program: Program, options: Options
) -> None:
    kernel, splits = solution.kernel, max(solution.partition.pool_workers, 1)
    workers = check_extent("tiles", table.most_tiles * splits)
    arguments = GroupedArguments(
        table.shared,
        table.problems,
        table.spans,
        table.groups,
        Divisor.of(splits),
        reduction(schedule, kernel, workers if splits > 1 else 0, options.reduction),
        program,
    )
    grid = (
        min(workers, resident_workers(schedule.device, kernel))
        if is_persistent(schedule, options)
        else workers
    )
    schedule.launch(kernel, grid, arguments)
