"""Convolution from a halo in LDS: which problems a kernel takes, at what cost, and its launch."""

from typing import NamedTuple

from hipwright.families.conv.narrow_arguments import HaloConvArguments
from hipwright.families.conv.problem import Convolution, across_groups, padded_channels
from hipwright.families.conv.window import Sweep
from hipwright.families.shared.arguments import Divisor, Matrix, Problem
from hipwright.families.shared.cost import beside, memory_rate, packing_cycles, traffic
from hipwright.families.shared.epilogue import VECTOR, Formula
from hipwright.families.shared.helpers import MAX_EXTENT, ceil_div, check_extent
from hipwright.families.shared.options import Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.selection import Solution
from hipwright.families.shared.weights import WEIGHTS
from hipwright.runtime.device import Device
from hipwright.runtime.index import Kernel
from hipwright.runtime.structs import round_up
from hipwright.runtime.view import ALIGNMENT
from hipwright.targets import Target

THREADS = 256
WAVE_ROWS, TILE_N = 32, 32


def tile_m(target: Target) -> int:
    return THREADS // target.wave_size * WAVE_ROWS


class _Space(NamedTuple):
    """How a workgroup's LDS is laid out. kernels/halo_conv.hip says what is where."""

    channels: int  # of one group, padded
    padded_width: int
    padded_height: int
    reach: int
    pixel_chunks: int
    pixel_bytes: int
    piece_bytes: int
    plane_pieces: int
    row_pieces: int
    row_bytes: int
    weights_start: int
    halo_start: int
    halo_pixels: int

    @property
    def lds_bytes(self) -> int:
        return max(self.halo_start + self.halo_pixels * self.pixel_bytes, THREADS * 64)


def _padded(sweep: Sweep) -> int:
    return max(
        (sweep.output - 1) * sweep.stride + (sweep.filter - 1) * sweep.dilation + 1,
        sweep.output * sweep.stride,
    )


def _spread(target: Target, chunks: int, along_k: bool) -> int:
    """A stride, in chunks, that puts the rows which LDS reads together into different banks.

    On MFMA targets half of those lanes are one piece further, which may be the next chunk.
    """
    return round_up(chunks + 2, 4) - 2 if along_k and target.matrix == "mfma" else chunks | 1


def _space(target: Target, merged: int, problem: Convolution) -> _Space:
    _, height, width = problem.sweeps
    channels = problem.x.shape[-1] if merged > 1 else round_up(problem.x.shape[-1], VECTOR)
    padded_width, padded_height = _padded(width), _padded(height)
    reach = (
        (height.filter - 1) * height.dilation * padded_width
        + (width.filter - 1) * width.dilation
        + 1
    )
    steps = tile_m(target) - 1
    lines, planes = ceil_div(steps, width.output), ceil_div(steps, width.output * height.output)
    halo_pixels = steps * width.stride + reach
    halo_pixels += lines * (height.stride * padded_width - width.output * width.stride)
    halo_pixels += planes * (padded_height - height.output * height.stride) * padded_width

    chunks = merged * channels // VECTOR
    pixel_bytes = _spread(target, chunks, channels % (2 * VECTOR) == 0) * ALIGNMENT
    piece_bytes = min(2 * channels, ALIGNMENT)
    plane_pieces = height.filter * width.filter * 2 * channels // piece_bytes
    row_pieces = round_up(plane_pieces, target.wave_size // piece_bytes)
    row_stride = _spread(target, row_pieces, True) if piece_bytes == ALIGNMENT else row_pieces | 4
    row_bytes = row_stride * piece_bytes
    weights_start = round_up(2 * TILE_N + 4 * row_pieces, ALIGNMENT)
    halo_start = weights_start + TILE_N * row_bytes
    return _Space(
        channels,
        padded_width,
        padded_height,
        reach,
        chunks,
        pixel_bytes,
        piece_bytes,
        plane_pieces,
        row_pieces,
        row_bytes,
        weights_start,
        halo_start,
        halo_pixels,
    )


def judge(
    device: Device, kernel: Kernel, problem: Convolution, formula: Formula, options: Options
) -> Solution:
    target, merged = device.target_id.target, kernel.traits["merge_groups"]
    groups, images, pixels, outputs = problem.tensors["out"].shape
    if refusal := problem.unsuited_to_merging(TILE_N // merged if merged > 1 else None, options):
        return Solution(kernel, refusal)
    space, depth = _space(target, merged, problem), problem.sweeps[0]
    if space.lds_bytes > target.lds_bytes:
        return Solution(kernel, "a tile's halo and weights do not fit LDS")
    if images * depth.output * space.padded_height * space.padded_width > MAX_EXTENT:
        return Solution(kernel, "the padded images have 2^31 pixels")

    workgroups = (
        ceil_div(images * pixels, tile_m(target))
        * ceil_div(groups, merged)
        * ceil_div(outputs, TILE_N)
    )

    reads = merged * 2 * WAVE_ROWS // 16 + max(4, merged)
    w, weight_bytes = WEIGHTS, space.row_pieces * space.piece_bytes
    plane = w.halo_chunk * space.halo_pixels * space.pixel_chunks + weight_bytes * (
        w.halo_read * reads + w.halo_weights
    )
    each = depth.filter * plane + w.halo_tile + w.step * len(formula.steps) / 2
    busy = ceil_div(workgroups, device.compute_units) * each
    memory = traffic((problem.x, *problem.tensors.values())) / memory_rate(device)
    packed = problem.bytes_to_pack(merged > 1) * space.channels // problem.x.shape[-1]
    return Solution(kernel, None, w.start + beside(busy, memory) + packing_cycles(device, packed))


def launch(
    packer: Packer, solution: Solution, problem: Convolution, formula: Formula, options: Options
) -> None:
    schedule, merged = packer.schedule, solution.kernel.traits["merge_groups"]
    target = schedule.device.target_id.target
    space = _space(target, merged, problem)
    if merged > 1:
        x, views = problem.input_across_groups(packer).with_axis(0), across_groups(problem.tensors)
        w = packer.merged(problem.w, 0, 2, 4)
    else:
        x, views = padded_channels(packer, problem.x, ALIGNMENT), problem.tensors
        w = packer.merged(padded_channels(packer, problem.w, ALIGNMENT), 1, 1, 4)
    *outer, inner = w.byte_strides
    if (
        not w.aligned
        or inner != w.dtype.size
        or any(stride % space.piece_bytes for stride in outer)
    ):
        w = packer.aligned_rows(w)
    packer.flush()

    batches, images, pixels, outputs = views["out"].shape
    batch_stride, image_stride, *spatial_strides, _ = x.byte_strides
    a, b = Matrix(x.address, batch_stride, 0), Matrix(w.address, *w.byte_strides[:2])
    tensors, tiles_n = formula.tensors(schedule, views), ceil_div(outputs, TILE_N)
    arguments = HaloConvArguments(
        problem=Problem([], [], a, b, images * pixels, outputs, 0, tensors),
        geometry=problem.geometry(image_stride, spatial_strides, round_up(x.shape[-1], VECTOR)),
        tiles_n=Divisor.of(tiles_n),
        batches=Divisor.of(batches),
        padded_width=Divisor.of(space.padded_width),
        padded_height=Divisor.of(space.padded_height),
        reach=space.reach,
        pixel_chunks=Divisor.of(space.pixel_chunks),
        pixel_bytes=space.pixel_bytes,
        tap_pieces=Divisor.of(2 * space.channels // space.piece_bytes),
        plane_pieces=space.plane_pieces,
        row_pieces=Divisor.of(space.row_pieces),
        row_bytes=space.row_bytes,
        weights_start=space.weights_start,
        halo_start=space.halo_start,
        program=formula.program(tensors),
    )
    grid = check_extent("tiles", tiles_n * batches * ceil_div(images * pixels, tile_m(target)))
    schedule.launch(solution.kernel, grid, arguments, space.lds_bytes)
