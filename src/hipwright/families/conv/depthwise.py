"""Depthwise convolution from halos: which problems a kernel takes, at what cost, and its launch."""

from collections.abc import Iterator

from hipwright.families.conv.narrow_arguments import DepthwiseConvArguments
from hipwright.families.conv.problem import Convolution, across_groups
from hipwright.families.conv.tile_search import Job, Weights, best_tiling, program_instructions
from hipwright.families.conv.tiles import BANKS_BYTES, Block, output_of
from hipwright.families.shared.arguments import VECTOR, Divisor
from hipwright.families.shared.cost import packing_cycles
from hipwright.families.shared.epilogue import Formula
from hipwright.families.shared.helpers import ceil_div
from hipwright.families.shared.options import Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.selection import Solution
from hipwright.runtime.device import Device
from hipwright.runtime.index import Kernel
from hipwright.runtime.view import ALIGNMENT

_WEIGHTS = Weights(
    start=1900,
    softness=1.38,
    uneven=0.735,
    first_memory=0.706,
    first_cache=0.107,
    first_fetch=0.786,
    weights=4.11,
    multiply=0,
    lds=0.266,
    conflicts=0.236,
    copies=0.349,
    issue=0.912,
    idle_simds=0.677,
    memory=0.592,
    cache=0.275,
    off_sector=0.625,
    short_pixels=0.104,
    instruction_latency=0.92,
    multiply_latency=0,
    step_latency=16.4,
    fetch_latency=1.1,
    load_latency=661,
)


def _lane_bytes(kernel: Kernel, problem: Convolution) -> int:
    """Of its weights in LDS. An odd number of taps keeps lanes in different banks."""
    return (problem.taps | 1) * 4 * int(kernel.traits["run"][1])


def _blocks(
    device: Device, kernel: Kernel, problem: Convolution, formula: Formula
) -> Iterator[tuple[Block, Job]]:
    (run, channels), width = kernel.traits["run"], problem.sweeps[2]
    shared = (7, 5, 3) if width.dilation == 1 and width.stride <= 2 else ()
    slide = next((taps for taps in shared if width.filter % taps == 0), 1)
    slides, inputs = problem.taps // slide, (run - 1) * width.stride + slide if slide > 1 else run
    each_slide = inputs * (2 + channels) + slide * (1 + run * channels) + 5
    job = Job(
        multiply=0,
        lds=slides
        * (2 * inputs + 4 * slide)
        * channels
        * device.target_id.target.wave_size
        / BANKS_BYTES,
        instructions=slides * each_slide
        + 110
        + 6 * run
        + program_instructions(formula, run * channels),
        steps=slides,
    )
    all_chunks = ceil_div(problem.x.shape[0], VECTOR)
    even = {ceil_div(all_chunks, ceil_div(all_chunks, most)) for most in (4, 8, 16)}
    for chunks in sorted(even | {min(all_chunks, 4), min(all_chunks, 8)}):
        lanes = chunks * VECTOR // channels
        block = Block(
            how_many=ceil_div(all_chunks, chunks),
            units=1,
            unit_chunks=chunks,
            slide=slide,
            lanes_per_run=lanes,
            jobs_per_wave=1,
            fetches_apart=False,
            folds=False,
            pixel_bytes=chunks * ALIGNMENT,
            line_skew=chunks * ALIGNMENT,
            zeros_bytes=0,
            staging_bytes=kernel.threads * VECTOR * 4,
            offsets_bytes=4 * slides,
            weights_bytes=lanes * _lane_bytes(kernel, problem),
        )
        yield block, job


def judge(
    device: Device, kernel: Kernel, problem: Convolution, formula: Formula, options: Options
) -> Solution:
    if refusal := problem.unsuited_to_merging(1, options):
        return Solution(kernel, refusal)
    blocks = _blocks(device, kernel, problem, formula)
    cycles, tiling = best_tiling(device, kernel, problem, blocks, _WEIGHTS)
    if not tiling:
        return Solution(kernel, "a tile's halo and weights do not fit LDS")
    return Solution(kernel, None, cycles + packing_cycles(device, problem.bytes_to_pack(True)))


def launch(
    packer: Packer, solution: Solution, problem: Convolution, formula: Formula, options: Options
) -> None:
    schedule, kernel = packer.schedule, solution.kernel
    blocks = _blocks(schedule.device, kernel, problem, formula)
    _, tiling = best_tiling(schedule.device, kernel, problem, blocks, _WEIGHTS)
    assert tiling
    x, w = problem.input_across_groups(packer), packer.merged(problem.w, 2, 4)
    packer.flush()

    block, channels = tiling.block, x.shape[-1]
    image_stride, *spatial_strides, _ = x.byte_strides
    tensors = formula.tensors(schedule, across_groups(problem.tensors))
    arguments = DepthwiseConvArguments(
        tiles=tiling.tiles(x, block.pixel_bytes, ceil_div(channels, VECTOR)),
        geometry=problem.geometry(image_stride, spatial_strides, channels),
        weights=w.address,
        weight_strides=w.byte_strides,
        channels=channels,
        lanes=Divisor.of(block.lanes_per_run),
        lane_bytes=_lane_bytes(kernel, problem),
        taps=Divisor.of(problem.taps),
        slides=problem.taps // block.slide,
        output=output_of(problem, formula, tensors, channels),
    )
    schedule.launch(kernel, tiling.workgroups, arguments, tiling.lds_bytes)
