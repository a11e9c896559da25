"""Times each solution of a problem, and checks the result that it timed."""

import math
import statistics
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import hipwright
from hipwright.errors import ValidationError
from hipwright.families.shared.selection import Solution
from hipwright.runtime.device import Device
from hipwright.runtime.gpu import Gpu
from hipwright.testing.conformance import (
    Cell,
    judge,
    listed,
    placed_arguments,
    results_of,
    trial_of,
)
from hipwright.testing.placement import Placement
from hipwright.testing.suites import Case

_PAST_THE_CACHE = 300e6  # bytes: more than MI300X's last level
_MOST_COPIES, _LEAST_CALLS, _REPLAYS = 24, 8, 7


class Measurement(NamedTuple):
    problem: str
    dtype: str
    solution: str
    partition: str
    chosen: bool  # whether a plain call picks it
    clock: str  # "gpu", or "simulator" for CPU time that says nothing of any GPU
    microseconds: float
    tflops: float | None
    gb_per_second: float | None
    max_error: float | None  # None if the result is wrong
    failure: str | None


def _bytes_in(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_bytes_in, value.values() if isinstance(value, dict) else value))
    return value.nbytes if isinstance(value, np.ndarray) else 0


def _seconds(device: Device, calls: list[Any]) -> float:
    if not isinstance(device, Gpu):
        calls[0]()
        start = time.perf_counter()
        calls[0]()
        return time.perf_counter() - start
    calls = calls * math.ceil(_LEAST_CALLS / len(calls))
    replays = device.time_in_graph(lambda stream: [call(stream) for call in calls], _REPLAYS)
    return statistics.median(replays) / len(calls)


def profile_case(
    device: Device, cell: Cell, case: Case, tried: Sequence[tuple[Solution, dict[str, Any]]] = ()
) -> Iterator[Measurement]:
    """Times `tried`, which are solutions with keywords for the call, or else every solution.

    On a GPU, a graph replays calls over enough copies of the inputs to outgrow its caches.
    """
    problem, operation = case.problem, getattr(hipwright, cell.family)
    trial = trial_of(device, cell, problem, integers=False, seed=0)
    moved = max(_bytes_in(trial.arguments), 1)
    copies = 1 if device.simulated else min(math.ceil(_PAST_THE_CACHE / moved), _MOST_COPIES)
    with device.current(), Placement(device, "start") as placement:
        sets = [placed_arguments(placement, problem, trial) | case.settings for _ in range(copies)]
        tried = tried or [(solution, {}) for solution in operation.solutions(**sets[0])]
        for rank, (solution, settings) in enumerate(tried):
            for out in listed(sets[0]["out"]):
                placement.clear(out)
            seconds = _seconds(
                device, [operation.prepare(**own, **settings, solution=solution) for own in sets]
            )
            try:
                error, failure = (
                    judge(trial, results_of(placement, sets[0], trial), cell.a).max_error,
                    None,
                )
            except ValidationError as wrong:
                error, failure = None, str(wrong)
            on_gpu = not device.simulated
            yield Measurement(
                str(problem),
                str(cell),
                solution.id,
                str(solution.partition or "direct"),
                rank == 0,
                "gpu" if on_gpu else "simulator",
                seconds * 1e6,
                problem.flops / seconds / 1e12 if on_gpu else None,
                moved / seconds / 1e9 if on_gpu else None,
                error,
                failure,
            )
