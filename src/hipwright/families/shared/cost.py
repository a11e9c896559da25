"""The cost model: how many cycles a kernel takes under a partition.

It scales each target's nominal rates by WEIGHTS.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hipwright.families.shared import partition as partitions
from hipwright.families.shared.helpers import ceil_div
from hipwright.families.shared.options import Options
from hipwright.families.shared.partition import TREE_FAN_IN_LOG2, Partition
from hipwright.families.shared.passes import are_simple
from hipwright.families.shared.selection import Solution
from hipwright.families.shared.weights import WEIGHTS
from hipwright.fusion.program import Op, Source, Step
from hipwright.runtime.device import Device
from hipwright.runtime.index import Kernel
from hipwright.runtime.structs import round_up
from hipwright.runtime.view import ALIGNMENT, View
from hipwright.targets import Target

_LDS_RATE = 128  # bytes a cycle
_LINE, _SECTOR = 128, 32
_FILL_WHEN_PAIRED = 0.6  # past this, two of Hopper's units that share a port to L2 are both busy


class Work(NamedTuple):
    """A batch of products, as far as their cost goes."""

    batch: int
    m: int
    n: int
    k: int
    element_size: int
    memory_bytes: int  # all that must be read or written once
    steps: Sequence[Step]  # of the epilogue's program
    row_alignment: int = _LINE  # of the operands, in bytes


def traffic(views: Iterable[View]) -> int:
    """The bytes of these arrays, each counted once however it is broadcast."""
    return sum(min(len(view.extent), view.size * view.dtype.size) for view in views)


def row_alignment(views: Iterable[View]) -> int:
    """What the rows of these matrices start on. Those off 16 bytes get packed, onto lines."""
    each = (math.gcd(max(view.byte_strides[-2:]), _LINE) for view in views)
    return min((alignment for alignment in each if alignment >= ALIGNMENT), default=_LINE)


def packing_cycles(device: Device, size: int) -> float:
    """To rearrange this many bytes first."""
    return WEIGHTS.start + WEIGHTS.packing * size / memory_rate(device) if size else 0


def memory_rate(device: Device) -> float:
    return device.target_id.target.rates.memory_bytes * device.compute_units


def occupancy(device: Device, kernel: Kernel, lds_bytes: int) -> int:
    """Workgroups on one compute unit, of a kernel that is given its LDS at launch."""
    target = device.target_id.target
    return min(
        target.lds_bytes_per_cu // (lds_bytes + target.lds_reserved), kernel.workgroups_per_cu
    )


def resident_workers(device: Device, kernel: Kernel) -> int:
    return max(device.compute_units * kernel.workgroups_per_cu // int(kernel.traits["cluster"]), 1)


def beside(*costs: float) -> float:
    """Of things that overlap, but not perfectly."""
    return float(sum(cost**WEIGHTS.softness for cost in costs) ** (1 / WEIGHTS.softness))


class Iteration(NamedTuple):
    """What one workgroup's K loop asks of each resource, in cycles for each tile of K."""

    multiply: float
    moves: float  # within the compute unit
    cache: float  # if every unit asked for as much
    latency: float

    @classmethod
    def of(cls, target: Target, kernel: Kernel, work: Work) -> "Iteration":
        traits, w, size = kernel.traits, WEIGHTS, work.element_size
        (tile_m, tile_n, tile_k), (wave_m, wave_n) = traits["tile"], traits["wave_tile"]
        cluster, (rows, cols) = traits["cluster"], _loaded(kernel, work)
        speed = target.rates.matrix_flops * {1: 2 if target.fp8 else 1, 2: 1, 4: 1 / 8}[size]

        # AMD's waves read their own fragments, so smaller wave tiles read more for each flop.
        waves = tile_m * tile_n // (wave_m * wave_n)
        fragments = waves * (wave_m + wave_n) * (2 if target.matrix == "wmma11" else 1)
        lds_rows = 0 if target.matrix == "wgmma" else fragments + tile_m + tile_n

        # A row that straddles cache lines, or even sectors, takes more requests.
        straddling = (work.row_alignment < _LINE) + w.off_sector * (work.row_alignment < _SECTOR)
        requests = (rows + cols / cluster) * (w.requests + w.straddling_requests * straddling)
        im2col = traits.get("specialization") == "im2col"
        requests += rows * (w.gather * _gathers(kernel) + w.im2col * im2col)
        misses = rows * (w.gather_misses if _gathers(kernel) else 1) + cols / cluster
        per_row = tile_k * size / target.rates.cache_bytes
        multiply = 2 * tile_m / cluster * tile_n * tile_k / speed
        if target.matrix == "wgmma" and size == 1:
            # fp8's sums are added up in fp32, while only another warpgroup can multiply.
            multiply += multiply * w.promotion + w.lone_promotion * (waves == cluster)

        return cls(
            max(multiply, w.least_im2col_iteration if im2col else w.least_iteration),
            lds_rows * tile_k * size / _LDS_RATE + requests * per_row,
            misses * per_row * (w.cache_load + w.straddling_load * straddling),
            w.latency / (traits["stages"] + (traits["pipeline"] == "compute")),
        )


def _loaded(kernel: Kernel, work: Work) -> tuple[int, int]:
    """The rows of A and the columns of B that one workgroup needs."""
    (tile_m, tile_n, _), cluster = kernel.traits["tile"], kernel.traits["cluster"]
    return min(tile_m, work.m) if cluster == 1 else tile_m // cluster, min(tile_n, work.n)


def _gathers(kernel: Kernel) -> bool:
    return kernel.traits.get("specialization") in ("default", "buffered", "1x1")


def _program_cycles(target: Target, steps: Sequence[Step]) -> float:
    """For one slab."""
    w = WEIGHTS
    if target.matrix != "wgmma" or not are_simple(steps):
        return len(steps) * w.step
    return sum(
        w.activation if step.op > Op["keep"] else w.operand if step.source == Source.tensor else 0
        for step in steps
    )


class Estimator:
    def __init__(self, device: Device, kernel: Kernel, work: Work, tiles: int = 0) -> None:
        """`tiles` is their number, if the products are not all of the size that `work` gives."""
        target, traits, w = device.target_id.target, kernel.traits, WEIGHTS
        (tile_m, tile_n, tile_k), (wave_m, wave_n) = traits["tile"], traits["wave_tile"]
        cluster, (rows, cols) = traits["cluster"], _loaded(kernel, work)
        self.kernel, self.grouped = kernel, bool(tiles)
        self.tiles = tiles or work.batch * ceil_div(work.m, tile_m) * ceil_div(work.n, tile_n)
        self.iterations = ceil_div(work.k, tile_k)
        self.resident = resident_workers(device, kernel)
        self.units = max(device.compute_units // cluster, 1)

        hopper = target.matrix == "wgmma"
        self.paired: float = w.paired if hopper else 1
        self.crowded: float = w.crowded if hopper else 0
        self.iteration = Iteration.of(target, kernel, work)
        first_loads = (rows + cols) * tile_k * work.element_size / target.rates.cache_bytes
        self.start: float = w.start + w.clustered * (cluster - 1) + w.ramp * first_loads
        slabs = wave_m * min(wave_n, work.n) / (4096 if hopper else 1024)
        self.in_turns = hopper and traits["scheduler"] == "interwave"
        each = w.slab + _program_cycles(target, work.steps)
        each *= w.lone_wave if self.in_turns else 1
        self.epilogue: float = w.epilogue + slabs * each + w.windows * _gathers(kernel)
        self.memory: float = w.memory * work.memory_bytes / memory_rate(device)

        self.partial_bytes: int = 4 * min(rows, round_up(work.m, 16)) * tile_n
        self.output_cycles: float = 4 * work.batch * work.m * work.n / memory_rate(device)
        self.second_pass: float = w.second_pass + len(work.steps) * 2 * self.output_cycles

    def cycles(self, partition: Partition) -> float:
        w = WEIGHTS
        start = self.start + self.crowded * (2 * partition.workers > self.units)
        busy = self._phase(partition.whole_tiles, self.iterations, self.epilogue)
        if not partition.pools:
            return start + self.epilogue + beside(busy - self.epilogue, self.memory)
        share = ceil_div(partition.pool_tiles * partition.iterations, partition.pool_workers)
        streams = partition.pool_tiles > 1
        between = w.partial_write * self.partial_bytes + w.arrival * streams
        if partition.second_pass:
            each = w.second_pass_term + w.second_pass_traffic * self.output_cycles
            end = self.second_pass + partition.pool_workers * each
        else:
            contributors = partition.iterations / share + streams
            levels = max(math.ceil(math.log2(contributors) / TREE_FAN_IN_LOG2), 1)
            reads = contributors ** (1 / levels) * (w.member + w.partial_read * self.partial_bytes)
            end = levels * (w.arrival + reads) + (levels - 1) * between + self.epilogue
            end *= 1 + w.earlier_sums * (ceil_div(partition.sharing_workers, self.resident) - 1)
        between += self.epilogue * (share // partition.iterations)
        busy += self._phase(partition.sharing_workers, share, between, 1 + w.skew * streams)
        return start + end + between + beside(busy - between, self.memory)

    def _phase(self, workers: int, iterations: int, after: float, skew: float = 1) -> float:
        """Workers that each do some iterations and then something else, wave after wave."""

        def loop(count: int) -> float:
            together, fill = ceil_div(count, self.units), count / self.units
            multiply, moves, cache, latency = self.iteration
            multiply *= together + WEIGHTS.throttling * fill
            moves *= together * (self.paired if fill > _FILL_WHEN_PAIRED else 1)
            return iterations * beside(multiply, moves, fill * cache * skew, latency)

        def with_after(cycles: float) -> float:
            if self.in_turns:  # one team's `after` runs beside the other's loop
                return (cycles + beside(cycles, after)) / 2 + WEIGHTS.turn
            return cycles + after

        if not workers:
            return 0
        earlier, last = divmod(workers - 1, self.resident)
        return (earlier and earlier * with_after(loop(self.resident))) + loop(last + 1) + after

    def candidates(self, options: Options) -> list[Partition]:
        tiles, iterations = self.tiles, self.iterations
        most = max(self.resident // tiles, 2)
        filling = (max(workers // tiles, 2) for workers in (self.units // 2, self.units))
        ways = {2, most, *filling, *(w for w in (3, 4, 8, 16) if w < most)}
        splits = [
            partitions.split_k(tiles, iterations, w)
            for w in ([options.splits] if options.splits else sorted(ways))
        ]
        if options.reduction == "second-pass":
            return [split._replace(second_pass=bool(split.pools)) for split in splits]
        if options.reduction == "auto" and not self.grouped:
            splits += [split._replace(second_pass=True) for split in splits if split.pools]
        found = {
            "data-parallel": [partitions.data_parallel(tiles, iterations)],
            "split-k": splits,
            "stream-k": [partitions.stream_k(tiles, iterations, self.resident)]
            * (not self.grouped),
        }
        if options.splits or options.partition != "auto":
            return splits if options.splits else found[options.partition]
        if tiles > 2 * self.resident:
            del found["split-k"]  # its partials would outgrow the output
        return [partition for kind in found.values() for partition in kind]

    def solution(self, options: Options, before: float) -> Solution:
        """The best partition, and the best of each other kind."""
        best: dict[str, tuple[Partition, float]] = {}
        for partition in self.candidates(options):
            cycles = before + self.cycles(partition)
            if partition.kind not in best or cycles < best[partition.kind][1]:
                best[partition.kind] = partition, cycles
        (partition, cycles), *others = sorted(best.values(), key=lambda item: item[1])
        return Solution(self.kernel, None, cycles, partition, tuple(others))
