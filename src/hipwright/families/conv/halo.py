"""Narrow groups on the matrix cores: which problems a kernel takes, its cost and its launch."""

from collections.abc import Iterator
from typing import NamedTuple

from hipwright.families.conv.narrow_arguments import Fold, HaloConvArguments
from hipwright.families.conv.problem import Convolution, across_groups, padded_channels
from hipwright.families.conv.tile_search import Job, Weights, best_tiling, program_instructions
from hipwright.families.conv.tiles import BANKS_BYTES, Block, Tiling, output_of, whole_box
from hipwright.families.conv.window import Sweep
from hipwright.families.shared.arguments import VECTOR, Divisor
from hipwright.families.shared.cost import packing_cycles
from hipwright.families.shared.epilogue import Formula
from hipwright.families.shared.helpers import ceil_div
from hipwright.families.shared.options import Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.selection import Solution
from hipwright.runtime.device import Device
from hipwright.runtime.index import Kernel
from hipwright.runtime.structs import round_up
from hipwright.runtime.view import ALIGNMENT
from hipwright.targets import Target

_FRAGMENT = 16  # rows, and so the runs of a band
_WEIGHTS = Weights(
    start=2420,
    softness=1.16,
    uneven=1.27,
    first_memory=1,
    first_cache=0.0779,
    first_fetch=0.148,
    weights=1.42,
    multiply=0.671,
    lds=0.344,
    conflicts=0.102,
    copies=0.136,
    issue=0.858,
    idle_simds=0.683,
    memory=0.649,
    cache=0.36,
    off_sector=0.166,
    short_pixels=0.0389,
    instruction_latency=1.54,
    multiply_latency=1.44,
    step_latency=18.8,
    fetch_latency=1.1,
    load_latency=937,
)


def _spread(target: Target, chunks: int, along_k: bool) -> int:
    """A stride, in chunks, that puts the rows which LDS reads together into different banks.

    On MFMA targets half of those lanes are one piece further, which may be the next chunk.
    """
    return round_up(chunks + 2, 4) - 2 if along_k and target.matrix == "mfma" else chunks | 1


def _folds(kernel: Kernel) -> bool:
    return bool(kernel.traits["specialization"] == "folded")


def _as_seen(kernel: Kernel, problem: Convolution) -> Convolution:
    """Folded, a line's taps are channels of a filter that is one tap wide. Only for shapes."""
    if not _folds(kernel):
        return problem
    (*outer, taps, channels), (depth, height, width) = problem.w.shape, problem.sweeps
    w = problem.w._replace(shape=(*outer, 1, taps * channels))
    return problem._replace(w=w, sweeps=[depth, height, Sweep(width.output)])


class _Space(NamedTuple):
    """A problem as one kernel sees it. kernels/halo_conv.hip says what is where."""

    units: int  # groups, or merged groups
    unit_chunks: int
    unit_outputs: int
    slide: int
    piece_bytes: int
    tap_pieces: int
    pieces: int
    padded_pieces: int
    row_bytes: int

    @classmethod
    def of(cls, target: Target, kernel: Kernel, problem: Convolution) -> "_Space":
        merged, width = kernel.traits["merge_groups"], problem.sweeps[2]
        groups, outputs, *_, channels = problem.w.shape
        slide = 3 if (width.filter % 3, width.stride, width.dilation) == (0, 1, 1) else 1
        piece_bytes = min(2 * kernel.traits["run"][1] // merged, ALIGNMENT)
        tap_pieces = ceil_div(2 * channels, piece_bytes)
        pieces = problem.taps // slide * tap_pieces
        padded = round_up(pieces, target.wave_size // piece_bytes)
        row = slide * padded
        return cls(
            ceil_div(groups, merged),
            ceil_div(merged * channels, VECTOR),
            merged * outputs,
            slide,
            piece_bytes,
            tap_pieces,
            pieces,
            padded,
            piece_bytes * (_spread(target, row, True) if piece_bytes == ALIGNMENT else row | 4),
        )


def _job(target: Target, kernel: Kernel, space: _Space, formula: Formula, pixel_bytes: int) -> Job:
    (run, cols), merged, wave = (
        kernel.traits["run"],
        kernel.traits["merge_groups"],
        target.wave_size,
    )
    steps, k = space.padded_pieces * space.piece_bytes // wave, wave // 2
    multiplied = round_up(cols // merged, 8 if target.matrix == "wgmma" else _FRAGMENT)
    inputs, weights = run + space.slide - 1, space.slide * multiplied / _FRAGMENT
    products = run * space.slide * multiplied / 8
    # Half chunks have to be moved between registers. Those of one line also share banks.
    halves = space.piece_bytes < ALIGNMENT
    moves = 5 * inputs * halves
    repeats = (2.5 if pixel_bytes % BANKS_BYTES else 4) if halves and space.slide == 1 else 1
    program = program_instructions(formula, run * _FRAGMENT * cols / wave)
    return Job(
        multiply=merged * steps * products * 2 * _FRAGMENT * 8 * k / target.rates.matrix_flops,
        lds=merged * steps * (inputs * repeats + weights) * _FRAGMENT * 2 * k / BANKS_BYTES
        + 32 * run,
        instructions=merged * steps * (products + 2 * (inputs + weights) + moves)
        + 220
        + 35 * run
        + program,
        steps=steps,
    )


def _blocks(
    device: Device, kernel: Kernel, problem: Convolution, formula: Formula
) -> Iterator[tuple[Block, Job]]:
    target, (run, cols) = device.target_id.target, kernel.traits["run"]
    space = _Space.of(target, kernel, problem)
    all_slices = ceil_div(space.unit_outputs, cols)
    # With too few lines to fill the banks, pixels are spread over them.
    few_lines = whole_box(problem, run).all_lines < BANKS_BYTES // ALIGNMENT
    steps = (run + space.slide - 2) * problem.sweeps[2].stride
    sizes = {(min(max(n // all_slices, 1), space.units), min(n, all_slices)) for n in (1, 2, 4)}
    for units, slices in sorted(sizes):
        pixel_bytes = (units * space.unit_chunks | few_lines) * ALIGNMENT
        block = Block(
            how_many=ceil_div(space.units, units) * ceil_div(all_slices, slices),
            units=units,
            unit_chunks=space.unit_chunks,
            slide=space.slide,
            lanes_per_run=target.wave_size // _FRAGMENT,
            jobs_per_wave=units * slices,
            fetches_apart=True,
            folds=_folds(kernel),
            pixel_bytes=pixel_bytes,
            line_skew=_spread(target, 1, space.tap_pieces % 2 == 0) * ALIGNMENT,
            zeros_bytes=round_up((steps + 1) * pixel_bytes, BANKS_BYTES),
            staging_bytes=kernel.threads // target.wave_size * _FRAGMENT * 2 * _FRAGMENT * 4,
            offsets_bytes=4 * space.padded_pieces,
            weights_bytes=units * slices * cols * space.row_bytes,
        )
        yield block, _job(target, kernel, space, formula, pixel_bytes)


def _best_tiling(
    device: Device, kernel: Kernel, problem: Convolution, formula: Formula
) -> tuple[float, Tiling | None]:
    return best_tiling(device, kernel, problem, _blocks(device, kernel, problem, formula), _WEIGHTS)


def judge(
    device: Device, kernel: Kernel, problem: Convolution, formula: Formula, options: Options
) -> Solution:
    merged, channels = kernel.traits["merge_groups"], problem.x.shape[-1]
    needed = kernel.traits["run"][1] // merged if merged > 1 else None
    if refusal := problem.unsuited_to_merging(needed, options):
        return Solution(kernel, refusal)
    if _folds(kernel) and (channels >= VECTOR or not problem.x.size):
        return Solution(kernel, f"it takes only groups of fewer than {VECTOR} channels")
    cycles, tiling = _best_tiling(device, kernel, _as_seen(kernel, problem), formula)
    if not tiling:
        return Solution(kernel, "a tile's halo and weights do not fit LDS")
    packed = problem.bytes_to_pack(merged > 1) * (needed or round_up(channels, VECTOR)) // channels
    if _folds(kernel):
        packed = problem.w.size * problem.w.dtype.size
    return Solution(kernel, None, cycles + packing_cycles(device, packed))


def _fold(problem: Convolution) -> Fold:
    channels, channel_stride = problem.x.shape[-1], problem.x.byte_strides[-1]
    return Fold(Divisor.of(channels), channel_stride, *problem.sweeps[2][:5])


def launch(
    packer: Packer, solution: Solution, problem: Convolution, formula: Formula, options: Options
) -> None:
    schedule, kernel = packer.schedule, solution.kernel
    seen, x, w = _as_seen(kernel, problem), problem.x, problem.w
    _, tiling = _best_tiling(schedule.device, kernel, seen, formula)
    assert tiling
    block, space = tiling.block, _Space.of(schedule.device.target_id.target, kernel, seen)
    outputs = problem.w.shape[0] * problem.w.shape[1]
    w = packer.merged(w, 1, 1, 1, 1, 2).with_axis(4) if _folds(kernel) else w
    w = padded_channels(packer, w, space.piece_bytes)
    if kernel.traits["merge_groups"] > 1:
        x, w = problem.input_across_groups(packer), packer.merged(w, 2, 3, 1)
        tiles = tiling.tiles(x, space.unit_chunks * ALIGNMENT, ceil_div(outputs, VECTOR))
        weight_strides = space.unit_outputs * w.byte_strides[0], *w.byte_strides[:2]
        tensors = [
            tensor._replace(batch_stride=space.unit_outputs * tensor.col_stride)
            for tensor in formula.tensors(schedule, across_groups(problem.tensors))
        ]
        output = output_of(problem, formula, tensors, outputs)
    else:
        x = x if _folds(kernel) else padded_channels(packer, x, ALIGNMENT)
        w = packer.merged(w, 1, 1, 3, 1)
        tiles = tiling.tiles(x, x.byte_strides[0], space.units * space.unit_chunks)
        weight_strides = w.byte_strides[0], *w.byte_strides[1:3]
        tensors = formula.tensors(schedule, problem.tensors)
        output = output_of(problem, formula, tensors, space.unit_outputs)
    packer.flush()

    image_stride, *spatial_strides, _ = x.byte_strides[-5:]
    arguments = HaloConvArguments(
        tiles=tiles._replace(fold=_fold(problem) if _folds(kernel) else None),
        geometry=seen.geometry(image_stride, spatial_strides, x.shape[-1]),
        weights=w.address,
        weight_strides=weight_strides,
        outputs=outputs,
        unit_outputs=space.unit_outputs,
        block_units=block.units,
        blocks_per_unit=Divisor.of(block.how_many // ceil_div(space.units, block.units)),
        unit_slices=Divisor.of(block.jobs_per_wave // block.units),
        slices=Divisor.of(block.jobs_per_wave),
        tap_pieces=Divisor.of(space.tap_pieces),
        pieces=space.pieces,
        padded_pieces=Divisor.of(space.padded_pieces),
        row_pieces=Divisor.of(space.slide * space.padded_pieces),
        row_bytes=space.row_bytes,
        output=output,
    )
    schedule.launch(kernel, tiling.workgroups, arguments, tiling.lds_bytes)
