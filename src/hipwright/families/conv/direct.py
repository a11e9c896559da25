"""Direct convolution: the kernel's fixed shape, which problems it takes, and its launch."""

from hipwright.families.conv.arguments import DirectConvArguments
from hipwright.families.conv.problem import Convolution
from hipwright.families.shared.arguments import Divisor
from hipwright.families.shared.cost import LAUNCH, packing_cycles, traffic
from hipwright.families.shared.epilogue import VECTOR, Formula
from hipwright.families.shared.helpers import ceil_div, check_extent
from hipwright.families.shared.options import Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.selection import Solution
from hipwright.runtime.device import Device
from hipwright.runtime.index import Kernel
from hipwright.runtime.view import View

THREADS = 128
RUN = 4  # output pixels for each thread
BLOCK_VECTORS = 8  # vectors of channels for each workgroup
_LANES_PER_CYCLE = 90


def _tap_bytes(merged_groups: int) -> int:
    return VECTOR // merged_groups * BLOCK_VECTORS * VECTOR * 4


def lds_bytes(merged_groups: int) -> int:
    """Room for a 3x3 filter's weights at least, and for the epilogue."""
    return max(9 * _tap_bytes(merged_groups), 14336)


def _across_groups(view: View) -> View | None:
    """(group, ..., channel) as (..., channel), if the strides allow it."""
    inner = range(1, len(view.shape) - 1)
    return view.permuted(*inner, 0, -1).merged(*[1] * len(inner), 2)


def _reads_in_place(x: View | None) -> bool:
    return x is not None and x.has_aligned_rows and x.shape[-1] % VECTOR == 0


def judge(
    device: Device, kernel: Kernel, problem: Convolution, formula: Formula, options: Options
) -> Solution:
    merged, width = kernel.traits["merge_groups"], problem.sweeps[2]
    channels, sliding = VECTOR // merged, kernel.traits["specialization"] == "depthwise_3x3"
    out = problem.tensors["out"]
    if (problem.x.shape[-1], out.shape[-1]) != (channels, channels):
        return Solution(
            kernel, f"it takes only groups of {channels} input and {channels} output channels"
        )
    if sliding and (width.filter, width.stride, width.dilation) != (3, 1, 1):
        return Solution(kernel, "it takes only filters 3 wide, with a stride and dilation of 1")
    if width.filter * _tap_bytes(merged) > kernel.lds_bytes:
        return Solution(kernel, "one line of the filter does not fit its LDS")
    if options.partition not in ("auto", "data-parallel") or options.splits or formula.atomic:
        return Solution(kernel, "it does not split K")
    if not all(map(_across_groups, problem.tensors.values())):
        return Solution(kernel, "it does not write group-major output")

    vectors = (
        out.size
        // (out.shape[0] * channels)
        * ceil_div(out.shape[0], merged * BLOCK_VECTORS)
        * BLOCK_VECTORS
    )
    each = (
        problem.taps * (VECTOR * channels + (8 if sliding else 18)) + 40 + 30 * len(formula.steps)
    )
    memory = (
        traffic((problem.x, *problem.tensors.values())) / device.target_id.target.rates.memory_bytes
    )
    cycles = LAUNCH + max(vectors * each / _LANES_PER_CYCLE, memory) / device.compute_units
    packed = 0 if _reads_in_place(_across_groups(problem.x)) else traffic([problem.x])
    return Solution(kernel, None, cycles + packing_cycles(device, packed))


def launch(
    packer: Packer, solution: Solution, problem: Convolution, formula: Formula, options: Options
) -> None:
    schedule = packer.schedule
    x = packer.merged(problem.x.permuted(1, 2, 3, 4, 0, 5), 1, 1, 1, 1, 2)
    x = x if _reads_in_place(x) else packer.aligned_rows(x, tight=True)
    w = packer.merged(problem.w, 2, 3, 1)
    packer.flush()

    views = {
        name: view.with_axis(0)
        for name, own in problem.tensors.items()
        if (view := _across_groups(own))
    }
    tensors = formula.tensors(schedule, views)
    depth, height, width = problem.sweeps
    runs_per_line = ceil_div(width.output, RUN)
    runs = x.shape[0] * depth.output * height.output * runs_per_line
    blocks = ceil_div(x.shape[-1], BLOCK_VECTORS * VECTOR)
    image_stride, *spatial_strides, _ = x.byte_strides
    arguments = DirectConvArguments(
        x.address,
        w.address,
        w.byte_strides,
        problem.geometry(image_stride, spatial_strides, x.shape[-1]),
        runs,
        Divisor.of(runs_per_line),
        Divisor.of(blocks),
        tensors,
        formula.program(tensors),
    )
    schedule.launch(
        solution.kernel,
        check_extent("workgroups", blocks * ceil_div(runs, THREADS // BLOCK_VECTORS)),
        arguments,
    )
