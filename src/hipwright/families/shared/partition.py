"""Who does which iterations of which tile: the host's side of kernels/partitioners/."""

import os
from typing import NamedTuple

from hipwright.families.shared.arguments import Divisor, Reduction, Shares, TileOrder
from hipwright.families.shared.helpers import ceil_div, check_extent
from hipwright.families.shared.options import OrderName, ReductionName
from hipwright.runtime.index import Kernel
from hipwright.runtime.schedule import Schedule

TREE_FAN_IN_LOG2 = 3
_LINEAR_FAN_IN_LOG2 = 20
# 44 random bits, never zero. Recycled memory passes for a counter once in 2^43 times.
_TAG = int.from_bytes(os.urandom(6)) >> 5 | 1 << 43


class Partition(NamedTuple):
    """Whole tiles first; then pools of `pool_tiles` tiles, each shared by `pool_workers`."""

    kind: str
    tiles: int
    iterations: int  # of one tile
    pools: int = 0
    pool_tiles: int = 0
    pool_workers: int = 0
    second_pass: bool = False  # whether another kernel sums a split-K's partials

    @property
    def shared_tiles(self) -> int:
        return self.pools * self.pool_tiles

    @property
    def whole_tiles(self) -> int:
        return self.tiles - self.shared_tiles

    @property
    def sharing_workers(self) -> int:
        return self.pools * self.pool_workers

    @property
    def workers(self) -> int:
        return self.whole_tiles + self.sharing_workers

    def __str__(self) -> str:
        if not self.pools:
            return f"data-parallel over {self.tiles} tiles"
        if self.kind == "split-k":
            summed = ", summed by a second kernel" * self.second_pass
            return f"split-k, {self.pool_workers} ways over {self.tiles} tiles{summed}"
        return (
            f"stream-k, {self.shared_tiles} of {self.tiles} tiles among {self.pool_workers} workers"
        )

    def shares(self) -> Shares:
        iterations = check_extent("iterations to share", self.pool_tiles * self.iterations)
        short, long_shares = divmod(iterations, max(self.pool_workers, 1))
        return Shares(
            self.whole_tiles,
            check_extent("tiles", self.workers),
            Divisor.of(self.iterations),
            Divisor.of(self.pools),
            self.pool_tiles,
            Divisor.of(self.pool_workers),
            Divisor.of(short),
            Divisor.of(short + 1),
            long_shares,
        )

    def grid(self, resident: int, persistent: bool) -> int:
        return min(self.workers, resident) if persistent else self.workers


def data_parallel(tiles: int, iterations: int) -> Partition:
    return Partition("data-parallel", tiles, iterations)


def split_k(tiles: int, iterations: int, splits: int) -> Partition:
    splits = min(splits, iterations)
    return (
        Partition("split-k", tiles, iterations, tiles, 1, splits)
        if splits > 1
        else data_parallel(tiles, iterations)
    )


def stream_k(tiles: int, iterations: int, resident: int) -> Partition:
    """The paper's hybrid: the ragged last wave of tiles is shared, along with one full wave."""
    shared = min(tiles % resident + resident, tiles) if tiles % resident else 0
    if shared * iterations < resident:
        return data_parallel(tiles, iterations)
    return Partition("stream-k", tiles, iterations, 1, shared, resident)


def tile_order(
    name: OrderName, kernel: Kernel, tiles_m: int, tiles_n: int, resident: int, dies: int
) -> TileOrder:
    if name == "1d":
        band, dies = 1, 1
    elif name == "2d":
        band, dies = tiles_m, 1
    else:
        # The tiles that run together on one die should cover as square an area as can be.
        tile_m, tile_n, _ = kernel.traits["tile"]
        band = min(max(round((resident / dies * tile_n / tile_m) ** 0.5), 1), tiles_m)
    full_bands, last = divmod(tiles_m, band)
    divisors = map(Divisor.of, (tiles_m * tiles_n, band * tiles_n, band, last))
    return TileOrder(*divisors, full_bands, Divisor.of(dies))  # type: ignore[call-arg, arg-type]


def reduction(schedule: Schedule, kernel: Kernel, slots: int, name: ReductionName) -> Reduction:
    """Room for `slots` partial tiles, and a counter for each of their waves."""
    if not slots or name == "atomic":
        return Reduction(None, None, 0, 0)
    tile_m, tile_n, _ = kernel.traits["tile"]
    waves = kernel.traits["cluster"] * ceil_div(
        kernel.threads, schedule.device.target_id.target.wave_size
    )
    counters = max(waves, tile_m * tile_n // (64 * 64))  # the largest waves reduce in such parts
    fan_in = _LINEAR_FAN_IN_LOG2 if name == "linear" else TREE_FAN_IN_LOG2
    return Reduction(
        schedule.reserve(slots * tile_m * tile_n * 4),
        schedule.reserve(slots * counters * 8),
        _TAG,
        fan_in,
    )
