"""Times a problem's solutions under each partition worth trying, and picks kernels to keep."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import hipwright
from hipwright.families.shared.cost import resident_workers
from hipwright.families.shared.options import MAX_SPLITS
from hipwright.families.shared.partition import Partition
from hipwright.families.shared.selection import Selection, Solution
from hipwright.runtime.device import Device
from hipwright.runtime.tuning import Timing
from hipwright.testing.conformance import trial_of
from hipwright.testing.placement import Placement
from hipwright.testing.profiler import Measurement, profile_case
from hipwright.testing.suites import Case
from hipwright.testing.workload import Job

Settings = dict[str, Any]


class Result(NamedTuple):
    timings: list[Timing]  # of the solutions that were never wrong, fastest first
    before: Measurement  # of what a plain call picked
    wrong: list[Measurement]


def _splitting(splits: int, second_pass: bool) -> Settings:
    reduction = "second-pass" if second_pass else "tree"
    return {"partition": "split-k", "splits": splits, "reduction": reduction}


def _settings_for(partition: Partition | None) -> Settings:
    if partition and partition.kind == "split-k":
        return _splitting(partition.pool_workers, partition.second_pass)
    return {"partition": partition.kind if partition else "data-parallel"}


class Tuner:
    """Making one plans the problem, and neither computes a reference nor launches."""

    def __init__(self, device: Device, job: Job) -> None:
        self.device, self.cell = device, job.cell
        self.problem = replace(job.problem, alpha=1.0)
        trial = trial_of(device, job.cell, replace(job.problem, alpha=0.0), False, 0)
        layouts = Placement(device, "start").place(trial.arguments, null=True)
        self._arguments = layouts | {"alpha": 1.0, "device": device}
        selection = self._explain()
        self.signature = job.signature or selection.problem
        self.solutions = [s for s in selection.candidates if s.refusal is None]

    def _explain(self, **settings: Any) -> Selection:
        selection: Selection = getattr(hipwright, self.cell.family).explain(
            **self._arguments, **settings
        )
        return selection

    def _settings(self, solution: Solution) -> Iterator[Settings]:
        yield _settings_for(solution.partition)
        if solution.partition is None:
            return
        grouped = self.cell.family == "grouped_gemm"
        yield from ({"partition": kind} for kind in ("data-parallel", "stream-k")[: 2 - grouped])
        # Beyond two waves of workers, splitting only adds partial sums.
        fill = resident_workers(self.device, solution.kernel) // solution.partition.tiles
        modelled = [solution.partition, *(other for other, _ in solution.alternatives)]
        ways = {2, 4, 8, fill // 2, fill, *(p.pool_workers for p in modelled if p.pool_tiles == 1)}
        for splits in sorted(w for w in ways if 2 <= w <= min(max(2 * fill, fill + 2), MAX_SPLITS)):
            yield from (_splitting(splits, second) for second in (False, True)[: 2 - grouped])

    def _distinct(self) -> Iterator[tuple[Solution, Settings]]:
        """Different settings may come to the same partition."""
        for solution in self.solutions:
            seen = set()
            for settings in self._settings(solution):
                chosen = self._explain(solution=solution, **settings).chosen
                if chosen and chosen.partition not in seen:
                    seen.add(chosen.partition)
                    yield chosen, settings

    def run(self) -> Result:
        tried = list(self._distinct())
        measured = list(profile_case(self.device, self.cell, Case(self.problem), tried))
        wrong = [m for m in measured if m.failure]
        timings = [
            Timing(m.solution, settings, round(m.microseconds, 3))
            for m, (_, settings) in zip(measured, tried, strict=True)
            if all(m.solution != other.solution for other in wrong)
        ]
        best: dict[str, Timing] = {}
        for timing in sorted(timings, key=lambda timing: timing.microseconds):
            best.setdefault(timing.solution, timing)
        return Result(list(best.values()), measured[0], wrong)


def fewest_kernels(problems: list[list[Timing]], slack: float) -> list[str]:
    """Enough to serve each problem within `slack` of its best time. A greedy cover, then pruned."""
    good = [
        {t.solution for t in timings if t.microseconds <= timings[0].microseconds * (1 + slack)}
        for timings in problems
    ]
    kept: set[str] = set()
    while serves := Counter(kernel for own in good if not own & kept for kernel in sorted(own)):
        kept.add(serves.most_common(1)[0][0])
    for kernel in sorted(kept):
        if all(own & kept - {kernel} for own in good if own):
            kept.remove(kernel)
    return sorted(kept)
