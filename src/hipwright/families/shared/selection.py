"""Picks a solution for a problem, and keeps the reasons."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from hipwright.dtypes import Dtype
from hipwright.errors import ArgumentError, DtypeError, NoKernelError, suggestion
from hipwright.families.shared.options import PLAIN, Options
from hipwright.runtime.index import Kernel
from hipwright.runtime.schedule import Schedule
from hipwright.runtime.tuning import damaged, timings_of
from hipwright.runtime.workload_log import log_problem
from hipwright.targets import TARGETS

# A call that sets any of these has made its own choice, and no table overrides it.
_HOW = ("solution", "partition", "splits", "persistent", "reduction", "tile_order")


class Solution(NamedTuple):
    """One kernel, judged for one problem."""

    kernel: Kernel
    refusal: str | None = None  # why it does not take the problem
    cycles: float = math.inf  # the cost model's estimate
    partition: Any = None
    alternatives: tuple[tuple[Any, float], ...] = ()  # the other partitions, and their cycles

    @property
    def id(self) -> str:
        return self.kernel.id

    def __repr__(self) -> str:
        if self.refusal:
            return f"{self.id}: {self.refusal}"
        how = f", {self.partition}" if self.partition else ""
        return f"{self.id}{how}: about {self.cycles:,.0f} cycles"


class Selection(NamedTuple):
    chosen: Solution | None
    candidates: list[Solution]
    problem: str = ""  # as a tuning table names it
    tuned: str = ""  # the measurement that decided, if the cost model did not
    device: str = ""
    launches: tuple[str, ...] = ()
    workspace_bytes: int = 0

    def __repr__(self) -> str:
        lines = [
            f"On {self.device}: {', '.join(self.launches) or 'no launch'}; "
            f"{self.workspace_bytes:,} bytes of workspace."
        ]
        if self.chosen is None:
            return f"{lines[0]}\nThere is nothing to multiply."
        lines.append(f"Chosen: {self.chosen}")
        lines += [f"  Tuned: {self.tuned}"] * bool(self.tuned)
        lines += (
            f"  rather than {how}: about {cycles:,.0f} cycles"
            for how, cycles in self.chosen.alternatives
        )
        lines += (f"Not {other}" for other in self.candidates if other is not self.chosen)
        return "\n".join(lines)


def check_encoding(schedule: Schedule, name: str, dtype: Dtype) -> None:
    target = TARGETS.get(schedule.device.target_id.name)
    if dtype.encoding and target and target.fp8 != dtype.encoding:
        if target.fp8 is None:
            raise DtypeError(
                f"{name} is {dtype}, and {target.name} has no 8-bit floats. Use fp16 or bf16 on it."
            )
        raise DtypeError(
            f"{name} is {dtype} ({dtype.encoding.upper()}), and {target.name} has the "
            f"{target.fp8.upper()} "
            "encoding, in which the same bytes are other numbers. "
            f"Convert it: values, scale = hipwright.convert_fp8(values, scale, to='{target.fp8}')"
        )


def kernels_for(schedule: Schedule, family: str, a: Dtype, b: Dtype) -> list[Kernel]:
    """The family's kernels for these operand dtypes. There is at least one."""
    if a != b and not (a.encoding and b.encoding):
        raise DtypeError(f"The operands are {a} and {b}. Convert one of them to the other's dtype.")
    kernels = [
        k
        for k in schedule.library.of_family(family)
        if (k.dtype, k.traits["b_dtype"]) == (a.kind, b.kind)
    ]
    if not kernels:
        has_a = any(kernel.dtype == a.kind for kernel in schedule.library.of_family(family))
        if a != b and family == "conv":
            raise DtypeError(
                f"A convolution's input and weights must have one dtype, not {a} and {b}."
            )
        raise schedule.library.missing(family, b.kind if has_a else a.kind)
    check_encoding(schedule, "The first operand", a)
    check_encoding(schedule, "The second operand", b)
    return kernels


Judge = Callable[[Kernel, Options], Solution]


def _tuned(
    schedule: Schedule, candidates: list[Solution], judge: Judge, options: Options, problem: str
) -> tuple[Solution, str] | None:
    """The fastest solution in a table that is installed and takes the call."""
    if any(getattr(options, name) != getattr(PLAIN, name) for name in _HOW):
        return None
    usable = {solution.id: solution.kernel for solution in candidates if not solution.refusal}
    for origin, timing in timings_of(schedule.library, problem):
        if kernel := usable.get(timing.solution):
            tuned = options._replace(**timing.settings)
            try:
                tuned.check()
                if kernel.family == "grouped_gemm":
                    tuned.check_grouped()
            except ArgumentError as error:
                raise damaged(origin, error) from None
            if not (solution := judge(kernel, tuned)).refusal:
                return solution, f"it took {timing.microseconds:,.1f} us, says {origin}"
    return None


def select(
    schedule: Schedule, kernels: list[Kernel], judge: Judge, options: Options, problem: str
) -> Solution:
    """`problem` is the call's signature, which is empty if there is nothing to multiply."""
    log_problem(problem)
    candidates = sorted((judge(k, options) for k in kernels), key=lambda solution: solution.cycles)
    chosen, tuned = _tuned(schedule, candidates, judge, options, problem) or (candidates[0], "")
    candidates = [chosen, *(other for other in candidates if other.id != chosen.id)]
    forced = options.solution
    if forced is not None:
        by_id = {solution.id: solution for solution in candidates}
        if forced not in by_id:
            raise NoKernelError(
                f"'{forced}' is not a solution for these dtypes on {schedule.device}. "
                f"{suggestion(str(forced), by_id)}"
            )
        chosen = by_id[forced]
    if chosen.refusal:
        reasons = "".join(f"\n  {s}" for s in ([chosen] if forced else candidates))
        raise NoKernelError(
            f"No solution takes this problem. Build one that does, or change the problem.{reasons}"
        )
    schedule.selection = Selection(chosen, candidates, problem, tuned)
    return chosen
