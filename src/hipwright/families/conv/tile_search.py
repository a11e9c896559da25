"""Picks the tiling of a convolution from halos, by an estimate of each one's cycles."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hipwright.families.conv.problem import Convolution
from hipwright.families.conv.tiles import BANKS_BYTES, Block, Box, Each, Tiling, whole_box
from hipwright.families.shared.arguments import VECTOR
from hipwright.families.shared.cost import memory_rate, traffic
from hipwright.families.shared.epilogue import Formula
from hipwright.families.shared.helpers import ceil_div
from hipwright.runtime.device import Device
from hipwright.runtime.index import Kernel
from hipwright.runtime.view import ALIGNMENT

_SIDES = (*range(1, 17), 18, 20, 22, 24, 28, 32, 40, 48, 56, 64, 80, 96, 128, 192, 256)
_MOST_RUNS = 512
_SIMDS, _SECTOR = 4, 32
# Instructions for a column of a halo and for each of its lines. Folding also waits for its loads.
_COPYING, _FOLDING = (150, 10), (400, 52)
_FOLDED_LINES, _FOLDING_WAIT = 4, 700


class Job(NamedTuple):
    """What one wave's job asks of a compute unit."""

    multiply: float  # cycles of the matrix cores
    lds: float  # cycles
    instructions: float
    steps: int  # of its loop


def program_instructions(formula: Formula, outputs: float) -> float:
    """For a lane that has this many."""
    return outputs / VECTOR * (100 + 50 * len(formula.steps)) if formula.steps else 0


class Weights(NamedTuple):
    """Cycles, or factors on a nominal rate."""

    start: float
    softness: float  # of the maximum of costs that run side by side
    uneven: float  # some compute units get more tiles

    # The first halo and the weights overlap nothing.
    first_memory: float
    first_cache: float
    first_fetch: float
    weights: float

    # What a compute unit can get through.
    multiply: float
    lds: float
    conflicts: float
    copies: float
    issue: float
    idle_simds: float
    memory: float
    cache: float
    off_sector: float
    short_pixels: float

    # How long one workgroup takes over a tile, alone.
    instruction_latency: float
    multiply_latency: float
    step_latency: float
    fetch_latency: float
    load_latency: float


class Demand(NamedTuple):
    """What a tiling asks of the machine, whatever the weights."""

    turns: Each  # of one workgroup
    mean_tiles: Each  # of one compute unit
    workgroups: Each  # of the busiest compute unit
    single: Each  # whether there is only one halo
    apart: Each  # whether spare waves do the fetching
    jobs: Each
    idle_simds: Each
    rounds: Each
    multiply: Each
    lds: Each
    instructions: Each
    steps: Each
    conflicts: Each  # how many times over the inputs are read
    copies: Each  # cache lines, or parts of them, in a halo
    fetch_instructions: Each  # of all waves
    longest_fetch: Each  # instructions of one wave
    longest_first_fetch: Each
    first_waits: Each
    issue: Each  # cycles for an instruction
    halo_cycles: Each  # from L2
    weights_cycles: Each
    off_sector: Each
    short_pixels: Each
    input_cycles: Each  # from memory
    output_cycles: Each

    @classmethod
    def of(cls, device: Device, kernel: Kernel, tiling: Tiling, job: Job) -> "Demand":
        target, units = device.target_id.target, device.compute_units
        problem, block, box, (_, lines, _) = tiling.problem, tiling.block, tiling.box, tiling.inputs
        waves, pixel_bytes = (
            kernel.threads // target.wave_size,
            block.units * block.unit_chunks * ALIGNMENT,
        )
        fetches = ceil_div(tiling.columns, target.wave_size)
        each_column, each_line = _FOLDING if block.folds else _COPYING
        each_fetch = each_column + each_line * lines
        waits = block.folds * ceil_div(lines, _FOLDED_LINES) * _FOLDING_WAIT
        halo_bytes, apart = tiling.columns * lines * ALIGNMENT, tiling.spare_waves > 0

        fetchers: Each = np.where(apart, tiling.spare_waves, waves)

        # Banks stay apart down the lines, but only by luck from one run of a line to the next.
        run_bytes = kernel.traits["run"][0] * problem.sweeps[2].stride * block.pixel_bytes
        together = BANKS_BYTES // math.gcd(block.line_skew, BANKS_BYTES)
        unlucky = ((box.all_lines * block.line_skew - run_bytes) % BANKS_BYTES > 0) & (
            box.all_lines % together > 0
        )
        worst = np.minimum(box.runs - 1, max(math.gcd(run_bytes, BANKS_BYTES) // ALIGNMENT - 1, 1))
        aligned = math.gcd(pixel_bytes, problem.x.byte_strides[-2]) % _SECTOR == 0
        return cls(
            turns=ceil_div(tiling.count, tiling.workers),
            mean_tiles=tiling.count * (block.how_many / units),
            workgroups=ceil_div(tiling.workers * block.how_many, units),
            single=tiling.halos == 1,
            apart=apart,
            jobs=tiling.jobs,
            idle_simds=-tiling.jobs % _SIMDS,
            rounds=tiling.rounds,
            **job._asdict(),
            conflicts=unlucky * np.minimum((together - 1) / box.all_lines, worst),
            copies=halo_bytes * (ceil_div(pixel_bytes, BANKS_BYTES) / pixel_bytes),
            fetch_instructions=fetches * each_fetch,
            longest_fetch=ceil_div(fetches, fetchers) * (each_fetch + waits),
            longest_first_fetch=ceil_div(fetches, waves) * each_fetch,
            first_waits=ceil_div(fetches, waves) * waits,
            issue=1 if target.wave_size == 64 else 1 / _SIMDS,
            halo_cycles=halo_bytes / target.rates.cache_bytes,
            weights_cycles=block.weights_bytes / target.rates.cache_bytes,
            off_sector=0 if aligned else _SECTOR / pixel_bytes,
            short_pixels=_SECTOR / pixel_bytes,
            input_cycles=traffic([problem.x]) / memory_rate(device),
            output_cycles=traffic(problem.tensors.values()) / memory_rate(device),
        )

    def cycles(self, w: Weights) -> Each:
        tiles = np.maximum(self.mean_tiles, self.turns)
        tiles = tiles + w.uneven * (self.workgroups * self.turns - tiles)
        scattered = 1 + w.off_sector * self.off_sector + w.short_pixels * self.short_pixels
        first_input = self.input_cycles / self.turns
        first_loads = w.first_cache * self.halo_cycles * scattered + w.weights * self.weights_cycles
        head = w.start + w.first_memory * first_input + w.first_fetch * self.longest_first_fetch
        head = head + self.first_waits + self.workgroups * first_loads

        job = w.instruction_latency * self.instructions + w.multiply_latency * self.multiply
        jobs = self.rounds * (job + w.step_latency * self.steps)
        fetch = w.fetch_latency * self.longest_fetch
        turn = np.where(self.apart, np.maximum(jobs, fetch), jobs + fetch)
        load = self.single * (w.load_latency + self.halo_cycles)

        slots = self.jobs + w.idle_simds * self.idle_simds
        lds = self.jobs * self.lds * (w.lds + w.conflicts * self.conflicts) + w.copies * self.copies
        side_by_side = (
            jobs + (self.turns - 1) * (turn + load),
            tiles * slots * (w.multiply * self.multiply),
            tiles * lds,
            tiles * (slots * self.instructions + self.fetch_instructions) * (w.issue * self.issue),
            tiles * self.halo_cycles * (w.cache * scattered),
            (self.input_cycles - first_input + self.output_cycles) * (w.memory * scattered),
        )
        return head + sum(cost**w.softness for cost in side_by_side) ** (1 / w.softness)


@lru_cache(maxsize=16)
def _candidates(whole: Box) -> tuple[Box, Each]:
    """Boxes that divide the whole about evenly, each with one halo and with two."""
    sides = [sorted({ceil_div(size, ceil_div(size, most)) for most in _SIDES}) for size in whole]
    *box, halos = (axis.ravel() for axis in np.meshgrid(*sides, [1, 2]))
    boxes = Box(*box)
    whole_images = (boxes.planes == whole.planes) & (boxes.lines == whole.lines)
    kept = ((boxes.images == 1) | whole_images) & (boxes.all_runs <= _MOST_RUNS)
    return Box(*(side[kept] for side in boxes)), halos[kept]


def best_tiling(
    device: Device,
    kernel: Kernel,
    problem: Convolution,
    blocks: Iterable[tuple[Block, Job]],
    weights: Weights,
) -> tuple[float, Tiling | None]:
    """And its cycles. There is none if no halo fits LDS."""
    lds_bytes = device.target_id.target.lds_bytes
    boxes, halos = _candidates(whole_box(problem, kernel.traits["run"][0]))
    least, best = math.inf, None
    for block, job in blocks:
        # In Python's own integers, which a huge window cannot overflow.
        if Tiling(device, kernel, problem, block, Box(1, 1, 1, 1), 1).lds_bytes > lds_bytes:
            continue
        tilings = Tiling(device, kernel, problem, block, boxes, halos)
        useful = (tilings.lds_bytes <= lds_bytes) & (
            (halos == 1) | (tilings.workers < tilings.count)
        )
        cycles = np.where(useful, Demand.of(device, kernel, tilings, job).cycles(weights), math.inf)
        if cycles[i := cycles.argmin()] < least:
            box = Box(*(int(side[i]) for side in boxes))
            least, best = (
                float(cycles[i]),
                Tiling(device, kernel, problem, block, box, int(halos[i])),
            )
    return least, best
