import gc
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import assert_exact, integers, product

import hipwright as hw


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def test_100_000_calls_from_four_threads_leak_nothing(sim):
    """A fifth have shapes that are new, many more than the cache of plans holds."""
    a, b = integers(40, 160) + 4, integers(40, 160).T + 4

    def work(calls):
        for call in calls:
            rest, m = divmod(call // 5 if call % 5 == 0 else call % 7, 30)
            k, n = divmod(rest, 30)
            left, right = a[: m + 1, : k + 1], b[: k + 1, : n + 1]
            result = hw.gemm(left, right, device=sim)
            if call % 101 == 0:
                assert_exact(result, product(left, right))

    def resident_after(first, last):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, [range(first + thread, last, 4) for thread in range(4)]))
        return resident_bytes()

    warm = resident_after(0, 60_000)
    assert resident_after(60_000, 160_000) - warm < 16 << 20
