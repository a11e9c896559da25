"""kernels/partitioners/stream_k.h itself, compiled for the host, with the host's own shares."""

import ctypes
from collections import Counter, defaultdict, namedtuple
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from building import NATIVE, ONE_GEMM, plan_of, run_all, toolchain
from hypothesis import given
from hypothesis import strategies as st
from properties import quick
from upstream_cases import rows_of

from hipwright.build.commands import built_in_step
from hipwright.families.shared import partition as partitions
from hipwright.families.shared.arguments import Divisor, GemmArguments
from hipwright.runtime.structs import Packed

Work = namedtuple("Work", "workgroup batch row col begin end slot rank contributors")
# These describe Composable Kernel's own reduction, and not the partition.
NOT_OURS = ("flags_bytes", "workspace_bytes", "wgs_per_tile_estimate")


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("partitioner")
    toolchain().install(folder / "tools", with_ptxas=False, source_root=folder)
    instance = replace(plan_of(ONE_GEMM).instances[0], source=NATIVE / "walk_partitioner.cpp")
    run_all(built_in_step(toolchain(), instance, True, "walk.so").commands, folder)
    library = ctypes.CDLL(str(folder / "walk.so"))

    def walk(partition, grid, rows, cols, order="1d", dies=1):
        order = partitions.tile_order(order, instance, rows, cols, grid, dies)
        fields = dict.fromkeys(GemmArguments._fields) | {
            "order": order,
            "shares": partition.shares(),
        }
        records = np.empty((partition.tiles + partition.workers, len(Work._fields)), np.uint32)
        count = library.walk(bytes(Packed([GemmArguments(**fields)]).data), grid, records.ctypes)
        return [Work(*record) for record in records[:count].tolist()]

    return walk


@quick
@given(
    st.tuples(st.integers(1, 3), st.integers(1, 9), st.integers(1, 9)),
    st.integers(1, 40),
    st.integers(1, 70),
    st.sampled_from([partitions.stream_k, partitions.split_k]),
    st.booleans(),
    st.sampled_from(["1d", "2d", "xcd"]),
    st.sampled_from([1, 3, 8]),
)
def test_each_iteration_of_each_tile_is_done_once(
    walk, tiles, iterations, workers, kind, persistent, order, dies
):
    partition = kind(int(np.prod(tiles)), iterations, workers)
    found = walk(partition, partition.grid(workers, persistent), *tiles[1:], order, dies)
    by_tile = defaultdict(list)
    for work in sorted(found, key=lambda work: work.rank):
        by_tile[work.batch, work.row, work.col].append(work)
    assert set(by_tile) == set(product(*map(range, tiles)))
    for own in by_tile.values():
        assert [i for work in own for i in range(work.begin, work.end)] == list(range(iterations))
        assert [(w.rank, w.contributors) for w in own] == [(r, len(own)) for r in range(len(own))]
    slots = Counter(work.slot + work.rank for work in found if work.contributors > 1)
    assert set(slots.values()) <= {1}
    assert max(slots, default=-1) < partition.sharing_workers + partition.shared_tiles


@quick
@given(st.integers(1, 2**31 - 1), st.integers(0, 2**31 - 1))
def test_division_by_multiplication(by, number):
    _, magic, shift = Divisor.of(by)
    assert ((number * magic >> 32) + number) % 2**32 >> shift == number // by


def measure(walk, row):
    """One of upstream's quantities, from the work that the partitioner hands out."""
    tiles_m, tiles_n, each = (-(-int(row[axis]) // int(row[f"tile_{axis}"])) for axis in "mnk")
    resident = int(row["max_active_wgs"])
    partition = partitions.stream_k(tiles_m * tiles_n, each, resident)
    found = walk(partition, partition.grid(resident, False), tiles_m, tiles_n)
    found.sort(key=lambda work: (work.workgroup, work.row, work.col))
    whole = sum(work.workgroup < partition.whole_tiles for work in found)
    in_order = list(dict.fromkeys((work.row, work.col) for work in found))

    def start(work):
        return (work.row * tiles_n + work.col) * each

    def at(iteration):
        return next(w for w in found if w.begin <= iteration - start(w) < w.end)

    def of_sharer(cta):
        return [work for work in found if work.workgroup == whole + cta]

    sharers = found[-1].workgroup + 1 - whole
    shares = [sum(work.end - work.begin for work in of_sharer(cta)) for cta in range(sharers)]
    persistent = walk(partition, partition.grid(resident, True), tiles_m, tiles_n)
    whole_tiles = Counter(w.workgroup for w in persistent if start(w) < whole * each)
    fewest = min(whole_tiles[workgroup] for workgroup in range(resident))
    quantity = {
        **dict.fromkeys(("dp_tiles", "dp_ctas", "sk_start_block"), whole),
        "num_tiles": len(in_order),
        "sk_tiles": len(in_order) - whole,
        "sk_ctas": sharers,
        "iters_per_tile": max(work.end for work in found),
        "total_dp_iters": sum(work.end - work.begin for work in found[:whole]),
        "total_sk_iters": sum(shares),
        "iters_per_sk_cta": min(shares, default=0),
        "extra_iters": sum(share > min(shares) for share in shares),
        "dp_tiles_per_cta": fewest,
        "extra_dp_tiles": sum(count > fewest for count in whole_tiles.values()),
        "dp_start_block": found[0].workgroup,
        "grid_persistent": persistent[-1].workgroup + 1,
        "grid_nonpersistent": found[-1].workgroup + 1,
        "tile_row": lambda tile: in_order[tile][0],
        "tile_col": lambda tile: in_order[tile][1],
        "tile_index": lambda iteration: in_order.index(at(iteration)[2:4]),
        "tile_iter_start": lambda tile: start(at(tile * each)),
        "tile_iter_end": lambda tile: tile * each + at((tile + 1) * each - 1).end,
        "local_iter": lambda iteration, tile_start: at(iteration).begin,
        "local_iter_end": lambda tile_start, cta_end, tile_end: at(tile_start).end,
        "cta_iter_start": lambda cta: start(of_sharer(cta)[0]) + of_sharer(cta)[0].begin,
        "cta_iter_end": lambda cta: start(of_sharer(cta)[-1]) + of_sharer(cta)[-1].end,
        "tile_local_cta": lambda first, cta: next(
            w.rank for w in of_sharer(cta) if start(w) == first
        ),
    }[row["quantity"]]
    arguments = [int(row[key]) for key in ("arg0", "arg1", "arg2") if row[key]]
    return quantity(*arguments) if arguments else quantity


def test_upstreams_partitions(walk):
    rows = [r for r in rows_of("streamk_partition.csv") if not r["quantity"].startswith(NOT_OURS)]
    # This one asks where a share would end in a tile, for a share that no workgroup has.
    rows = [row for row in rows if (row["quantity"], row["arg1"]) != ("local_iter_end", "13")]
    assert len(rows) > 100
    assert [row for row in rows if measure(walk, row) != int(row["expected"])] == []
