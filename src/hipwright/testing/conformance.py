"""Runs cases on a device and judges them. `hipwright check` and the test suites are this."""

import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

import hipwright
from hipwright import dtypes
from hipwright.dtypes import Dtype
from hipwright.errors import Error, NoKernelError, ValidationError
from hipwright.runtime.device import Device
from hipwright.runtime.library import library_of
from hipwright.testing.compare import Report, compare
from hipwright.testing.placement import Edge, Placement
from hipwright.testing.suites import Case
from hipwright.testing.trial import Array, Data, Problem, Trial

_EDGES: tuple[Edge, Edge] = ("end", "start")


class Cell(NamedTuple):
    """A family, and the dtypes of A and B."""

    family: str
    a: str
    b: str

    def __str__(self) -> str:
        return self.a if self.a == self.b else f"{self.a}*{self.b}"


class Outcome(NamedTuple):
    case: str
    status: Literal["passed", "failed", "no solution"]
    detail: str = ""
    solution: str | None = None


def cells_of(device: Device) -> list[Cell]:
    kernels = [kernel for kernel in library_of(device).kernels.values() if not kernel.is_own]
    return list(
        dict.fromkeys(Cell(k.family, k.dtype, k.traits["b_dtype"]) for k in kernels if k.dtype)
    )


@lru_cache(maxsize=4)
def _cached_trial(
    problem: Problem, a: Dtype, b: Dtype, out: Dtype, integers: bool, seed: int, sign: str
) -> Trial:
    """`sign` keeps alpha = -0.0 apart from 0.0, which it equals."""
    return problem.trial(Data(a, b, integers, zlib.crc32(f"{seed} {problem}".encode())), out)


def trial_of(device: Device, cell: Cell, problem: Problem, integers: bool, seed: int) -> Trial:
    encoding = device.target_id.target.fp8
    a, b = dtypes.resolve(cell.a, encoding), dtypes.resolve(cell.b, encoding)
    out = (
        dtypes.resolve(problem.out_kind, encoding)
        if problem.out_kind
        else problem.default_output(a)
    )
    return _cached_trial(problem, a, b, out, integers, seed, str(problem.alpha))


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def judge(trial: Trial, results: list[Array], inputs: str) -> Report:
    """Raises ValidationError unless every output is right."""

    def joined(arrays: Iterable[Array]) -> Array:
        return (
            next(iter(arrays))
            if len(results) == 1
            else np.concatenate([array.ravel() for array in arrays])
        )

    actual, expected = joined(results), joined(trial.expected)
    if trial.exact:
        with np.errstate(over="ignore"):
            report = compare(actual, expected.astype(actual.dtype), rtol=0, atol=0)
    else:
        report = compare(actual, expected, accumulations=trial.accumulations, inputs=inputs)
    # A few small integers can sum to zero by chance. Outputs start as NaNs, so that still counts.
    if report.wrong or (not report and report.total > 16):
        raise ValidationError(str(report))
    return report


def placed_arguments(placement: Placement, problem: Problem, trial: Trial) -> dict[str, Any]:
    unread = ("a", "b", "x", "w") if problem.alpha == 0 else ()
    placed = {
        key: placement.place(value, null=key in unread) for key, value in trial.arguments.items()
    }
    return placed | {"device": placement.device}


def results_of(placement: Placement, arguments: dict[str, Any], trial: Trial) -> list[Array]:
    outputs = zip(listed(arguments["out"]), listed(trial.arguments["out"]), strict=True)
    return [placement.fetch(*output) for output in outputs]


def run_case(
    device: Device, cell: Cell, case: Case, seed: int = 0, edges: Iterable[Edge] = _EDGES
) -> Iterator[Outcome]:
    """An outcome for each solution tried, with every buffer at each edge of its pages in turn."""
    name, operation = f"{cell} {case}", getattr(hipwright, cell.family)
    trial = trial_of(device, cell, case.problem, case.integers, seed)
    for number, edge in enumerate(edges):
        with device.current(), Placement(device, edge) as placement:
            arguments = placed_arguments(placement, case.problem, trial) | case.settings
            forced = arguments.pop("solution", None)
            try:
                ids = [solution.id for solution in operation.solutions(**arguments)] or [None]
            except NoKernelError as error:
                yield Outcome(name, "no solution", str(error))
                return
            ids = [forced] if forced else ids
            # The second edge only has to show that nothing is read before a buffer.
            for solution in ids if case.every_solution and not number else ids[:1]:
                try:
                    for out in listed(arguments["out"]):
                        placement.clear(out)
                    operation(**arguments, solution=solution)
                    judge(trial, results_of(placement, arguments, trial), cell.a)
                except Error as error:
                    yield Outcome(
                        name, "failed", f"{error} [buffers at the {edge} of their pages]", solution
                    )
                else:
                    yield Outcome(name, "passed", solution=solution)
