"""Tiles of a convolution's output, and where their halos lie in LDS."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hipwright.families.conv.narrow_arguments import Output, Side, Tiles
from hipwright.families.conv.problem import Convolution
from hipwright.families.conv.window import Sweep
from hipwright.families.shared.arguments import VECTOR, Divisor, Tensor, Type
from hipwright.families.shared.epilogue import Formula
from hipwright.families.shared.helpers import ceil_div, check_extent
from hipwright.runtime.device import Device
from hipwright.runtime.index import Kernel
from hipwright.runtime.structs import round_up
from hipwright.runtime.view import View

# A number or, so that many tilings can be judged at once, an array with one for each.
Each: TypeAlias = Any

BANKS_BYTES = 128


class Block(NamedTuple):
    """The channels that one workgroup keeps, and what its kernel needs for them."""

    how_many: int
    units: int
    unit_chunks: int
    slide: int
    lanes_per_run: int
    jobs_per_wave: int  # for each wave's worth of those lanes
    fetches_apart: bool  # whether waves that have no job should do all the fetching
    folds: bool  # whether its halo is put together element by element
    pixel_bytes: int
    line_skew: int  # between the banks of neighbouring lines, in bytes
    zeros_bytes: int
    staging_bytes: int
    offsets_bytes: int
    weights_bytes: int

    @property
    def starts(self) -> tuple[int, int, int, int]:
        """In LDS: of the staging area, the offsets, the weights and the halos."""
        offsets = self.zeros_bytes + self.staging_bytes
        weights = round_up(offsets + self.offsets_bytes, BANKS_BYTES)
        return (
            self.zeros_bytes,
            offsets,
            weights,
            round_up(weights + self.weights_bytes, BANKS_BYTES),
        )


class Box(NamedTuple):
    images: Each
    planes: Each
    lines: Each
    runs: Each  # along a line

    @property
    def all_lines(self) -> Each:
        return self.images * self.planes * self.lines

    @property
    def all_runs(self) -> Each:
        return self.all_lines * self.runs


def whole_box(problem: Convolution, run: int) -> Box:
    depth, height, width = problem.sweeps
    return Box(problem.x.shape[1], depth.output, height.output, ceil_div(width.output, run))


def _inputs(sweep: Sweep, outputs: Each) -> Each:
    return (outputs - 1) * sweep.stride + (sweep.filter - 1) * sweep.dilation + 1


class Tiling:
    """Boxes of one size, and one or two halos of them for each workgroup."""

    def __init__(
        self,
        device: Device,
        kernel: Kernel,
        problem: Convolution,
        block: Block,
        box: Box,
        halos: Each,
    ) -> None:
        target, run = device.target_id.target, kernel.traits["run"][0]
        depth, height, width = problem.sweeps
        self.problem, self.block, self.box, self.halos = problem, block, box, halos
        self.counts = Box(*map(ceil_div, whole_box(problem, run), box))
        self.count = self.counts.all_runs

        self.phases = min(height.stride, _inputs(height, 1))
        planes, pixels = _inputs(depth, box.planes), _inputs(width, box.runs * run)
        lines = ceil_div(_inputs(height, box.lines), height.stride)
        self.inputs = planes, lines, pixels
        self.columns = (
            box.images * planes * pixels * (self.phases * block.units * block.unit_chunks)
        )

        def skewed(size: Each, lines: Each) -> Each:
            return size + (lines * block.line_skew - size) % BANKS_BYTES

        self.line_bytes = skewed(pixels * block.pixel_bytes, 1)
        self.plane_bytes = skewed(self.phases * lines * self.line_bytes, box.lines)
        self.image_bytes = skewed(planes * self.plane_bytes, box.planes * box.lines)
        self.halo_bytes = round_up(box.images * self.image_bytes, BANKS_BYTES)
        self.lds_bytes = block.starts[-1] + halos * self.halo_bytes

        room = target.lds_bytes_per_cu // (self.lds_bytes + target.lds_reserved)
        resident = device.compute_units * np.minimum(room, kernel.workgroups_per_cu)
        self.workers = np.minimum(np.maximum(resident // block.how_many, 1), self.count)

        waves = kernel.threads // target.wave_size
        self.jobs = (
            ceil_div(box.all_runs * block.lanes_per_run, target.wave_size) * block.jobs_per_wave
        )
        self.rounds = ceil_div(self.jobs, waves)
        self.spare_waves = (
            (waves - ceil_div(self.jobs, self.rounds)) * (halos - 1) * block.fetches_apart
        )
        self.waves = waves - self.spare_waves

    @property
    def workgroups(self) -> int:
        return check_extent("workgroups", self.block.how_many * int(self.workers))

    def tiles(self, x: View, unit_stride: int, chunks: int) -> Tiles:
        """Of a single tiling. `x` ends in (line, pixel, channel)."""
        block, (_, height, width) = self.block, self.problem.sweeps
        staging, offsets, weights, halos = block.starts
        strides = self.plane_bytes, self.line_bytes, block.pixel_bytes
        sides = zip(self.counts[1:], self.box[1:], self.inputs, strides, strict=True)
        return Tiles(
            input=x.address,
            unit_stride=unit_stride,
            line_stride=height.stride * x.byte_strides[-3],
            unit_chunks=Divisor.of(block.unit_chunks),
            pixel_chunks=Divisor.of(block.units * block.unit_chunks),
            chunks=chunks,
            images=self.problem.x.shape[1],
            blocks=Divisor.of(block.how_many),
            per_block=self.count,
            workers=int(self.workers),
            sides=[
                Side(Divisor.of(tiles), Divisor.of(runs), Divisor.of(inputs), stride)
                for tiles, runs, inputs, stride in sides
            ],
            tile_images=Divisor.of(self.box.images),
            runs=self.box.all_runs,
            jobs=self.jobs,
            waves=self.waves,
            columns=self.columns,
            phases=Divisor.of(self.phases),
            slide=block.slide,
            image_bytes=self.image_bytes,
            phase_bytes=self.inputs[1] * self.line_bytes,
            step_bytes=width.stride * block.pixel_bytes,
            staging_start=staging,
            offsets_start=offsets,
            weights_start=weights,
            starts=[halos, self.lds_bytes - self.halo_bytes],
        )


def output_of(
    problem: Convolution, formula: Formula, tensors: Sequence[Tensor], columns: int
) -> Output:
    out = tensors[0]
    whole_vectors = out.vectors and columns % VECTOR == 0
    plain = whole_vectors and not formula.steps and out.type == Type[problem.x.dtype.kind]
    return Output(bool(plain), tensors, formula.program(tensors))
