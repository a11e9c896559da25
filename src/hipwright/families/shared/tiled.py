"""The last step of planning a GEMM or a convolution: the arguments of the tiled kernel."""

from hipwright.families.shared.arguments import GemmArguments, Problem
from hipwright.families.shared.cost import resident_workers
from hipwright.families.shared.epilogue import Formula
from hipwright.families.shared.helpers import ceil_div
from hipwright.families.shared.options import Options
from hipwright.families.shared.partition import Partition, reduction, tile_order
from hipwright.families.shared.selection import Solution
from hipwright.runtime.schedule import Schedule


def is_persistent(schedule: Schedule, options: Options) -> bool:
    """By default only where loads for the next tile can overlap this one's epilogue."""
    if options.persistent is None:
        return schedule.device.target_id.target.matrix == "wgmma"
    return options.persistent


def tiled_arguments(
    schedule: Schedule, solution: Solution, problem: Problem, formula: Formula, options: Options
) -> tuple[int, GemmArguments]:
    """The grid, and the arguments."""
    kernel, device = solution.kernel, schedule.device
    partition: Partition = solution.partition
    tile_m, tile_n, _ = kernel.traits["tile"]
    resident = resident_workers(device, kernel)
    tiles_m, tiles_n = ceil_div(problem.m, tile_m), ceil_div(problem.n, tile_n)
    order = tile_order(
        options.tile_order, kernel, tiles_m, tiles_n, resident, device.target_id.target.dies
    )
    slots = partition.sharing_workers + partition.shared_tiles
    arguments = GemmArguments(
        problem,
        order,
        partition.shares(),
        reduction(schedule, kernel, slots, options.reduction),
        formula.program(problem.tensors),
    )
    return partition.grid(resident, is_persistent(schedule, options)), arguments
