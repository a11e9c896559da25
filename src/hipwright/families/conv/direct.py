"""Direct convolution: the kernel's fixed shape, which problems it takes, and its launch."""

from hipwright.families.conv.narrow_arguments import DirectConvArguments
from hipwright.families.conv.problem import Convolution, across_groups
from hipwright.families.shared.arguments import VECTOR, Divisor
from hipwright.families.shared.cost import memory_rate, occupancy, packing_cycles, traffic
from hipwright.families.shared.epilogue import Formula
from hipwright.families.shared.helpers import ceil_div
from hipwright.families.shared.options import Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.selection import Solution
from hipwright.runtime.device import Device
from hipwright.runtime.index import Kernel

THREADS = 128
RUN = 4  # output pixels for each thread
_WEIGHT_BYTES = 36 << 10
_MOST_BLOCK_VECTORS = 8  # a cache line of each pixel; more only makes more weights to stage
# Cycles on an H200: to start, and for each weight of an output; for each vector's multiplications,
# taps and program steps.
_START, _LATENCY, _MULTIPLY, _TAP, _STEP = 5860, 141, 0.0113, 0.14, 1.37


def _blocks(problem: Convolution) -> tuple[int, int] | None:
    """How many blocks the channels make, and the vectors in each; None if none fits LDS."""
    groups, *_, channels = problem.x.shape
    vectors = ceil_div(groups * channels, VECTOR)
    most = min(_WEIGHT_BYTES // (problem.taps * channels * VECTOR * 4), _MOST_BLOCK_VECTORS)
    return (ceil_div(vectors, most), ceil_div(vectors, ceil_div(vectors, most))) if most else None


def judge(
    device: Device, kernel: Kernel, problem: Convolution, formula: Formula, options: Options
) -> Solution:
    channels, out = VECTOR // kernel.traits["merge_groups"], problem.tensors["out"]
    if refusal := problem.unsuited_to_merging(channels, options):
        return Solution(kernel, refusal)
    if not _blocks(problem):
        return Solution(kernel, "the filter does not fit its LDS")

    each = problem.taps * (_MULTIPLY * VECTOR * channels + _TAP) + _STEP * len(formula.steps)
    half_the_lanes = device.target_id.target.wave_size == 64  # of Hopper's compute unit
    busy = out.size / VECTOR * each * (1 + half_the_lanes) / device.compute_units
    memory = traffic((problem.x, *problem.tensors.values())) / memory_rate(device)
    cycles = _START + _LATENCY * problem.taps * channels + busy + memory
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
