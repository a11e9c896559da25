"""The cost model: how many cycles a kernel takes under a partition, from nominal rates."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from hipwright.families.shared import partition as partitions
from hipwright.families.shared.helpers import ceil_div
from hipwright.families.shared.options import Options
from hipwright.families.shared.partition import TREE_FAN_IN_LOG2, Partition
from hipwright.families.shared.selection import Solution
from hipwright.runtime.device import Device
from hipwright.runtime.index import Kernel
from hipwright.runtime.view import View

LAUNCH = 3000
_MEMORY_LATENCY = 1000


class Work(NamedTuple):
    """A batch of products, as far as their cost goes."""

    batch: int
    m: int
    n: int
    k: int
    element_size: int
    memory_bytes: int  # all that must be read or written once
    steps: int  # of the epilogue's program


def traffic(views: Iterable[View]) -> int:
    """The bytes of these arrays, each counted once however it is broadcast."""
    return sum(min(len(view.extent), view.size * view.dtype.size) for view in views)


def packing_cycles(device: Device, size: int) -> float:
    """To rearrange this many bytes first."""
    return LAUNCH + 2.5 * size / _memory_rate(device) if size else 0


def _memory_rate(device: Device) -> float:
    return device.target_id.target.rates.memory_bytes * device.compute_units


def resident_workers(device: Device, kernel: Kernel) -> int:
    return max(device.compute_units * kernel.workgroups_per_cu // int(kernel.traits["cluster"]), 1)


class Estimator:
    def __init__(self, device: Device, kernel: Kernel, work: Work, tiles: int = 0) -> None:
        """`tiles` is their number, if the products are not all of the size that `work` gives."""
        target, traits = device.target_id.target, kernel.traits
        tile_m, tile_n, tile_k = traits["tile"]
        wave_m, wave_n = traits["wave_tile"]
        cluster, size = traits["cluster"], work.element_size
        self.tiles = tiles or work.batch * ceil_div(work.m, tile_m) * ceil_div(work.n, tile_n)
        self.iterations = ceil_div(work.k, tile_k)
        self.resident = resident_workers(device, kernel)
        self.units = max(device.compute_units // cluster, 1)
        self.overlaps = kernel.workgroups_per_cu > 1

        rows, cols = min(tile_m // cluster, work.m), min(tile_n, work.n)
        speed = target.rates.matrix_flops * {1: 2 if target.fp8 else 1, 2: 1, 4: 1 / 8}[size]
        # Smaller wave tiles read more of LDS for each flop.
        multiply = 2 * tile_m / cluster * tile_n * tile_k / speed * (1 + 6 / wave_m + 10 / wave_n)
        load = (rows + cols / cluster) * tile_k * size / target.rates.cache_bytes
        self.iteration: float = max(multiply, load) + 0.15 * min(multiply, load) + 20
        self.least_iteration: float = _MEMORY_LATENCY / (
            traits["stages"] + (traits["pipeline"] == "compute")
        )
        waves = (
            tile_m // cluster * tile_n // (wave_m * wave_n) * (4 if target.matrix == "wgmma" else 1)
        )
        self.slabs = (
            ceil_div(rows, 16)
            * ceil_div(cols, 32)
            / min(waves, ceil_div(rows, 16) if target.matrix == "wgmma" else waves)
        )
        self.epilogue = 400 + self.slabs * (300 + 250 * work.steps)
        self.partial_bytes = 4 * rows * cols
        self.memory = work.memory_bytes / _memory_rate(device)
        self.cache_rate = target.rates.cache_bytes

    def cycles(self, partition: Partition) -> float:
        total = self._phase(partition.whole_tiles, self.iterations, self.epilogue)
        if not partition.pools:
            return LAUNCH + max(total, self.memory + self.epilogue)
        share = ceil_div(partition.pool_tiles * partition.iterations, partition.pool_workers)
        segments = 1 if partition.pool_tiles == 1 else ceil_div(share, partition.iterations) + 1
        contributors = ceil_div(partition.iterations, share) + (partition.pool_tiles > 1)
        levels = max(math.ceil(math.log2(contributors) / TREE_FAN_IN_LOG2), 1)
        members = contributors ** (1 / levels)
        level = (
            3 * _MEMORY_LATENCY
            + self.slabs * ceil_div(int(members), 4) * 600
            + (members + 1) * self.partial_bytes / self.cache_rate
        )
        between = (
            segments * (self.epilogue + 2 * _MEMORY_LATENCY) + levels * level - 2 * _MEMORY_LATENCY
        )
        total += self._phase(partition.sharing_workers, share, between)
        return LAUNCH + max(total, self.memory + levels * level)

    def _phase(self, workers: int, iterations: int, after: float) -> float:
        """Workers that each do some iterations and then something else, wave after wave."""
        full, rest = divmod(workers, self.resident)

        def wave(count: int) -> float:
            together = ceil_div(count, self.units)
            alone = iterations * max(self.iteration, self.least_iteration) + after
            return max(alone, together * (iterations * self.iteration + 0.3 * after))

        return full * wave(self.resident) + (wave(rest) if rest else 0)

    def candidates(self, options: Options, stream_k: bool = True) -> list[Partition]:
        tiles, iterations = self.tiles, self.iterations
        if options.splits:
            return [partitions.split_k(tiles, iterations, options.splits)]
        most = max(self.resident // tiles, 2)
        ways = {
            2,
            most,
            max(self.units // tiles, 2),
            *(w for w in (3, 4, 6, 8, 16, 32, 64) if w < most),
        }
        found = {
            "data-parallel": [partitions.data_parallel(tiles, iterations)],
            "split-k": [partitions.split_k(tiles, iterations, w) for w in sorted(ways)],
            "stream-k": [partitions.stream_k(tiles, iterations, self.resident)] * stream_k,
        }
        if options.partition != "auto":
            return found[options.partition]
        if tiles > 2 * self.resident:
            del found["split-k"]  # its partials would outgrow the output
        return [partition for kind in found.values() for partition in kind]

    def solution(
        self, kernel: Kernel, options: Options, before: float, stream_k: bool = True
    ) -> Solution:
        best: dict[str, tuple[Partition, float]] = {}
        for partition in self.candidates(options, stream_k):
            cycles = before + self.cycles(partition)
            if partition.kind not in best or cycles < best[partition.kind][1]:
                best[partition.kind] = partition, cycles
        (partition, cycles), *others = sorted(best.values(), key=lambda item: item[1])
        return Solution(kernel, None, cycles, partition, tuple(others))
