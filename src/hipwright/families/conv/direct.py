"""Direct convolution: the kernel's fixed shape, which problems it takes, and its launch."""

from hipwright.families.conv.narrow_arguments import DirectConvArguments
from hipwright.families.conv.problem import Convolution, across_groups
from hipwright.families.shared.arguments import Divisor
from hipwright.families.shared.cost import beside, memory_rate, occupancy, packing_cycles, traffic
from hipwright.families.shared.epilogue import VECTOR, Formula
from hipwright.families.shared.helpers import ceil_div
from hipwright.families.shared.options import Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.selection import Solution
from hipwright.families.shared.weights import WEIGHTS
from hipwright.runtime.device import Device
from hipwright.runtime.index import Kernel

THREADS = 128
RUN = 4  # output pixels for each thread
_WEIGHT_BYTES = 36 << 10
_MOST_BLOCK_VECTORS = 8  # a cache line of each pixel; more only makes more weights to stage


def _blocks(problem: Convolution) -> tuple[int, int] | None:
    """How many blocks the channels make, and the vectors in each; None if none fits LDS."""
    groups, *_, channels = problem.x.shape
    vectors = ceil_div(groups * channels, VECTOR)
    most = min(_WEIGHT_BYTES // (problem.taps * channels * VECTOR * 4), _MOST_BLOCK_VECTORS)
    return (ceil_div(vectors, most), ceil_div(vectors, ceil_div(vectors, most))) if most else None


def judge(
    device: Device, kernel: Kernel, problem: Convolution, formula: Formula, options: Options
) -> Solution:
    merged, (depth, height, width) = kernel.traits["merge_groups"], problem.sweeps
    channels, sliding = VECTOR // merged, kernel.traits["specialization"] == "depthwise_3x3"
    out = problem.tensors["out"]
    if refusal := problem.unsuited_to_merging(channels, options):
        return Solution(kernel, refusal)
    if sliding and (depth.filter, height.filter, *width[1:4]) != (1, 3, 3, 1, 1):
        return Solution(
            kernel, "it takes only 3x3 filters, with a stride and dilation of 1 along a line"
        )
    if not _blocks(problem):
        return Solution(kernel, "the filter does not fit its LDS")

    vectors = out.size / VECTOR
    w = WEIGHTS
    tap = w.direct_multiply * VECTOR * channels + w.direct_tap * (0.7 if sliding else 1)
    each = problem.taps * tap + w.direct_vector * (1 + len(formula.steps))
    memory = traffic((problem.x, *problem.tensors.values())) / memory_rate(device)
    cycles = w.start + beside(vectors * each / device.compute_units, memory)
    packed = problem.bytes_to_pack(merged=True)
    return Solution(kernel, None, cycles + packing_cycles(device, packed))


def launch(
    packer: Packer, solution: Solution, problem: Convolution, formula: Formula, options: Options
) -> None:
    schedule = packer.schedule
    x = problem.input_across_groups(packer)
    w = packer.merged(problem.w, 2, 3, 1)
    packer.flush()

    views = across_groups(problem.tensors)
    tensors = formula.tensors(schedule, views)
    depth, height, width = problem.sweeps
    runs_per_line = ceil_div(width.output, RUN)
    runs = x.shape[0] * depth.output * height.output * runs_per_line
    blocks, block_vectors = _blocks(problem) or (0, 0)
    image_stride, *spatial_strides, _ = x.byte_strides
    arguments = DirectConvArguments(
        x.address,
        w.address,
        w.byte_strides,
        problem.geometry(image_stride, spatial_strides, x.shape[-1]),
        runs,
        Divisor.of(runs_per_line),
        Divisor.of(blocks),
        Divisor.of(block_vectors),
        Divisor.of(problem.taps),
        tensors,
        formula.program(tensors),
    )
    # As many workgroups as fit at once.
    lds_bytes = (problem.taps * problem.x.shape[-1] * block_vectors + THREADS) * VECTOR * 4
    turns = ceil_div(runs, THREADS // block_vectors)
    resident = max(
        schedule.device.compute_units
        * occupancy(schedule.device, solution.kernel, lds_bytes)
        // blocks,
        1,
    )
    schedule.launch(solution.kernel, blocks * min(turns, resident), arguments, lds_bytes)
