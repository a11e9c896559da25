"""check"""

import math
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hipwright.dtypes import canonical_name, kind_of
from hipwright.errors import ArgumentError, NoKernelError, suggestion
from hipwright.families import FAMILY_NAMED
from hipwright.target_list import split_list

if TYPE_CHECKING:
    from hipwright.runtime.device import Device
    from hipwright.testing.conformance import Cell, Outcome
    from hipwright.testing.suites import Case

SIMULATOR_GFLOP = 6.0
DeviceName = Annotated[str | None, typer.Option(help="hip:0, cuda:0, sim:gfx942 and so on.")]
Problems = Annotated[Path | None, typer.Option(help="A CSV file of problems.")]
DtypeList = Annotated[str | None, typer.Option("--dtypes", "--dtype", help="Only these dtypes.")]


class SuiteName(StrEnum):
    smoke = "smoke"
    extended = "extended"


def gflop_limit(device: "Device") -> float:
    return SIMULATOR_GFLOP if device.simulated else math.inf


def chosen_cells(device: "Device", families: list[str], dtypes: str | None) -> list["Cell"]:
    """A cell that is asked for by name and not installed is an error."""
    from hipwright.runtime.library import library_of
    from hipwright.testing.conformance import cells_of

    kinds = [kind_of(canonical_name(word)) for word in split_list(dtypes or "")]
    cells = [
        cell
        for cell in cells_of(device)
        if cell.family in (families or [cell.family])
        and (not kinds or {cell.a, cell.b} <= set(kinds))
    ]
    for family in families or [""]:
        for kind in kinds or [""]:
            if not any(family in ("", cell.family) and kind in ("", cell.a) for cell in cells):
                raise library_of(device).missing(family or "gemm", kind or "fp16")
    return cells


def _families(text: str | None) -> list[str]:
    for word in split_list(text or ""):
        if word not in FAMILY_NAMED:
            raise ArgumentError(f"Unknown family '{word}'. {suggestion(word, FAMILY_NAMED)}")
    return [FAMILY_NAMED[word] for word in split_list(text or "")]


def _within(gflop: float, cell: "Cell", cases: list["Case"]) -> Iterator["Case"]:
    for case in cases:
        if case.problem.flops <= gflop * 1e9:
            yield case
        else:
            print(f"left out, at {case.problem.flops / 1e9:.3g} GFLOP: {cell} {case}")


def _tally(outcomes: Iterable["Outcome"], replay: list[str], must_solve: bool) -> Counter[str]:
    """Prints each failure. Special kernels, built alone, need not solve every case of a suite."""
    tally: Counter[str] = Counter()
    for case, status, detail, solution in outcomes:
        if status == "failed" or (status == "no solution" and must_solve):
            tally["failed"] += 1
            print(f"FAILED {case}, by {solution or 'no solution'}: {detail}")
            print(
                "  replay: hipwright check "
                f"{shlex.join([*replay, '--all-solutions', '--only', case])}"
            )
        else:
            tally["passed" if status == "passed" else "unsolved"] += 1
    return tally


def check(
    device: DeviceName = None,
    suite: Annotated[
        SuiteName, typer.Option(help="The built-in cases to run: smoke or extended.")
    ] = SuiteName.smoke,
    problems: Problems = None,
    dtypes: DtypeList = None,
    family: Annotated[
        str | None, typer.Option(help="Only these: gemm, grouped_gemm, conv.")
    ] = None,
    all_solutions: Annotated[
        bool, typer.Option("--all-solutions", help="Try every solution of every case.")
    ] = False,
    seed: Annotated[int, typer.Option(help="Of the data and of the random problems.")] = 0,
    only: Annotated[
        str | None, typer.Option(help="Only the cases whose names have this text.")
    ] = None,
    max_gflop: Annotated[
        float | None,
        typer.Option(help=f"Leave out larger cases. On a simulator: {SIMULATOR_GFLOP}."),
    ] = None,
) -> None:
    """Check the installed kernels against NumPy: on every GPU, or else on every simulator."""
    from hipwright.runtime.devices import as_device, gpus, simulators
    from hipwright.testing.conformance import cells_of, run_case
    from hipwright.testing.problem_files import read_problems
    from hipwright.testing.suites import cases_of

    from_file = read_problems(problems) if problems else []
    families = [from_file[0].problem.family] if from_file else _families(family)
    devices = (
        [as_device(device)]
        if device
        else [d for d in gpus() if cells_of(d)] or gpus() or simulators()
    )
    if not devices:
        raise NoKernelError("There is no GPU and no simulator to check. Run: hipwright doctor")
    counts: Counter[str] = Counter()
    source = ["--problems", str(problems)] if problems else ["--suite", suite.value]
    for place in devices:
        limit = max_gflop or gflop_limit(place)
        replay = ["--device", place.name, *source, "--seed", str(seed), "--max-gflop", f"{limit}"]
        for cell in chosen_cells(place, families, dtypes):
            has_fp8 = bool(place.target_id.target.fp8)
            cases = [
                case._replace(every_solution=all_solutions or case.every_solution)
                for case in from_file or cases_of(cell.family, cell.a, suite.value, seed, has_fp8)
                if (only or "") in f"{cell} {case}"
            ]
            outcomes = (
                outcome
                for case in _within(limit, cell, cases)
                for outcome in run_case(place, cell, case, seed)
            )
            tally = _tally(outcomes, replay, must_solve=bool(from_file))
            tally += Counter(skipped=sum(case.problem.flops > limit * 1e9 for case in cases))
            if tally["unsolved"] and not tally["passed"]:
                tally["failed"] += 1
                print(f"FAILED {cell} {cell.family}: it was built, and no solution takes any case.")
            if tally:
                summary = ", ".join(f"{count} {status}" for status, count in tally.items())
                print(f"{place!r} {cell} {cell.family}: {summary}", flush=True)
            counts += tally
    print(
        f"{counts['passed']} passed, {counts['failed']} failed, "
        f"{counts['skipped'] + counts['unsolved']} skipped"
    )
    if not counts["passed"] + counts["failed"]:
        raise ArgumentError("Nothing ran. Loosen --only, or raise --max-gflop.")
    raise typer.Exit(1 if counts["failed"] else 0)
