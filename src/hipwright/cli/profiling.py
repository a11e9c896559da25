"""profile"""

import csv
import json
import re
import sys
from enum import StrEnum
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hipwright.cli.checking import DeviceName, Problems, chosen_cells, gflop_limit
from hipwright.cli.output import print_table
from hipwright.errors import ArgumentError

if TYPE_CHECKING:
    from hipwright.testing.profiler import Measurement
    from hipwright.testing.suites import Case

_NOT_GPU_TIME = "These are CPU times of the simulator. They say nothing of any GPU's speed."


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


def _typed_case(sizes: list[str], layout: str, fusion: str | None) -> "Case":
    from hipwright.testing.problem_files import Row, gemm_case, list_case

    rows = []
    for size in sizes:
        if not re.fullmatch(r"\d+x\d+x\d+", size.lower()):
            raise ArgumentError(f"'{size}' is not a problem. Write MxNxK, as in 4096x4096x4096.")
        cells = dict(zip("mnk", size.lower().split("x"), strict=True))
        rows.append(Row(0, cells | {"layout": layout.lower(), "fusion": fusion or ""}, ","))
    return gemm_case(rows[0]) if len(rows) == 1 else list_case(rows)


def _print_tables(measurements: list["Measurement"]) -> None:
    for (problem, dtype), own in groupby(measurements, lambda m: (m.problem, m.dtype)):
        rows = sorted(own, key=lambda m: m.microseconds)
        on_gpu = rows[0].clock == "gpu"
        print(f"{dtype} {problem}; * is what a plain call picks")
        print_table(
            [
                "solution",
                "partition",
                *(["us", "TFLOP/s", "GB/s"] if on_gpu else ["simulator ms"]),
                "max error",
            ],
            (
                [
                    m.solution + " *" * m.chosen,
                    m.partition,
                    *(
                        [f"{m.microseconds:.1f}", f"{m.tflops:.1f}", f"{m.gb_per_second:.0f}"]
                        if on_gpu
                        else [f"{m.microseconds / 1e3:.1f}"]
                    ),
                    f"WRONG: {m.failure}" if m.failure else f"{m.max_error:.3g}",
                ]
                for m in rows
            ),
            text_columns=2,
        )
        print()


def _plot(measurements: list["Measurement"], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    problems = [list(own) for _, own in groupby(measurements, lambda m: (m.problem, m.dtype))]
    on_gpu = measurements[0].clock == "gpu"
    label = "TFLOP/s" if on_gpu else "simulator CPU time in ms (not GPU time)"

    def value(m: "Measurement") -> float:
        return m.tflops or m.microseconds / 1e3

    bars = problems[0] if len(problems) == 1 else [m for own in problems for m in own if m.chosen]
    figure = Figure(figsize=(11, 1.5 + 0.25 * len(bars)), layout="constrained")
    axes = figure.subplots()
    names = [m.solution if len(problems) == 1 else f"{m.dtype} {m.problem}" for m in bars]
    axes.barh(
        range(len(bars)),
        list(map(value, bars)),
        color=["C0" if m.chosen else "0.7" for m in bars],
        tick_label=names,
    )
    for row, own in enumerate(problems if len(problems) > 1 else ()):
        axes.plot(list(map(value, own)), [row] * len(own), "k|")
    axes.set(
        xlabel=label,
        title=f"{title}; blue is what a plain call picks",
        ylim=(len(bars) - 0.5, -0.5),
    )
    try:
        figure.savefig(path)
    except ValueError as error:
        raise ArgumentError(f"{path}: {error}") from None


def profile(
    sizes: Annotated[
        list[str] | None, typer.Argument(help="MxNxK. Several make one grouped GEMM.")
    ] = None,
    problems: Problems = None,
    device: DeviceName = None,
    dtypes: Annotated[
        str, typer.Option("--dtypes", "--dtype", help="The dtypes to time.")
    ] = "fp16",
    layout: Annotated[str, typer.Option(help="Row- or column-major A, B and output.")] = "rcr",
    fusion: Annotated[str | None, typer.Option(help="A stock fusion.")] = None,
    partition: Annotated[
        str, typer.Option(help="auto, data-parallel, split-k or stream-k.")
    ] = "auto",
    format: Annotated[
        Format, typer.Option(help="What to print: table, json or csv.")
    ] = Format.table,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Also draw a PNG, SVG or PDF.")] = None,
) -> None:
    """Time and check every solution of a problem, or of each problem in a CSV file."""
    from hipwright.runtime.devices import as_device, default_device
    from hipwright.runtime.simulator import Simulator
    from hipwright.testing.problem_files import read_problems
    from hipwright.testing.profiler import Measurement, profile_case

    if bool(sizes) == bool(problems):
        raise ArgumentError(
            "Give either a problem, such as 4096x4096x4096, or --problems FILE.csv."
        )
    if plot:
        import matplotlib  # noqa: F401  (better missed now than after the timing)
    cases = read_problems(problems) if problems else [_typed_case(sizes or [], layout, fusion)]
    place = as_device(device) if device else default_device(None)
    measurements: list[Measurement] = []
    for cell in chosen_cells(place, [cases[0].problem.family], dtypes):
        for case in cases:
            if case.problem.flops > gflop_limit(place) * 1e9:
                print(f"left out, as too large for a simulator: {case}", file=sys.stderr)
            else:
                measurements += profile_case(
                    place, cell, case._replace(settings={"partition": partition} | case.settings)
                )
    if not measurements:
        raise ArgumentError(
            "Nothing was timed. Give a problem that has something to multiply and suits the device."
        )

    banks = place.banks if isinstance(place, Simulator) else {}
    conflicts = {name: own.conflicts for name, own in banks.items() if own.conflicts.reads}
    if as_json or format == Format.json:
        report = {"device": repr(place), "results": [m._asdict() for m in measurements]}
        counted = {name: own._asdict() for name, own in conflicts.items()}
        print(json.dumps(report | ({"bank_conflicts": counted} if counted else {})))
    elif format == Format.csv:
        csv.writer(sys.stdout).writerows([Measurement._fields, *measurements])
    else:
        print(f"On {place!r}.\n")
        _print_tables(measurements)
        if conflicts:
            print("LDS bank conflicts in the K loops of all those runs, by the target's rules")
            print_table(
                ["kernel", "reads", "cycles lost", "writes", "cycles lost"],
                ([name, *own] for name, own in conflicts.items()),
            )
    if place.simulated:
        print(_NOT_GPU_TIME, file=sys.stderr)
    if plot:
        _plot(measurements, repr(place), plot)
    raise typer.Exit(1 if any(m.failure for m in measurements) else 0)
