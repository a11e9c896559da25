"""The last step of planning a GEMM or a convolution: the launch of the tiled kernel."""

from collections.abc import Callable, Mapping

from hipwright.dtypes import FP32, INT32
from hipwright.families.shared.arguments import VECTOR, GemmArguments, Problem, Reduction
from hipwright.families.shared.cost import resident_workers
from hipwright.families.shared.epilogue import Formula, launch_map
from hipwright.families.shared.helpers import ceil_div
from hipwright.families.shared.options import Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.partition import Partition, reduction, tile_order
from hipwright.families.shared.selection import Solution
from hipwright.runtime.schedule import Schedule
from hipwright.runtime.structs import round_up
from hipwright.runtime.view import View


def is_persistent(schedule: Schedule, options: Options) -> bool:
    """By default only where loads for the next tile can overlap this one's epilogue."""
    if options.persistent is None:
        return schedule.device.target_id.target.matrix == "wgmma"
    return options.persistent


def launch_tiled(
    packer: Packer,
    solution: Solution,
    problem: Problem,
    formula: Formula,
    views: Mapping[str, View],
    options: Options,
    extend: Callable[[GemmArguments], object] = lambda arguments: arguments,
) -> None:
    """`problem` lacks its tensors, which are `views`. `extend` adds a family's own arguments."""
    schedule, kernel = packer.schedule, solution.kernel
    partition: Partition = solution.partition
    tile_m, tile_n, _ = kernel.traits["tile"]
    resident, dies = (
        resident_workers(schedule.device, kernel),
        schedule.device.target_id.target.dies,
    )
    order = tile_order(
        options.tile_order,
        kernel,
        ceil_div(problem.m, tile_m),
        ceil_div(problem.n, tile_n),
        resident,
        dies,
    )

    def launch(own: Formula, own_views: Mapping[str, View], how: Reduction) -> None:
        whole = own.ending(schedule, problem, own_views, kernel)
        arguments = GemmArguments(whole, order, partition.shares(), how, own.program(whole.tensors))
        packer.flush()
        schedule.launch(
            kernel, partition.grid(resident, is_persistent(schedule, options)), extend(arguments)
        )

    if not partition.second_pass:
        slots = partition.sharing_workers + partition.shared_tiles
        return launch(formula, views, reduction(schedule, kernel, slots, options.reduction))
    batch, *rows, columns = views["out"].shape
    padded = schedule.scratch(
        (batch * partition.pool_workers, *rows, round_up(columns, VECTOR)),
        INT32 if kernel.dtype == "int8" else FP32,
    )
    terms = padded.laid_out((*padded.shape[:-1], columns), padded.strides)
    launch(Formula([], []), {"out": terms}, Reduction(None, None, 0, 0, in_second_pass=True))
    return launch_map(packer, formula, views, terms)
