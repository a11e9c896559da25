"""tune"""

import json
import math
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hipwright.cli.checking import DeviceName, chosen_cells, gflop_limit
from hipwright.errors import ArgumentError

if TYPE_CHECKING:
    from hipwright.runtime.device import Device
    from hipwright.testing.tuner import Result
    from hipwright.testing.workload import Job


def _jobs(path: Path, device: "Device", dtypes: str) -> list["Job"]:
    from hipwright.testing.problem_files import read_problems
    from hipwright.testing.workload import Job, is_log, read_log

    if path.is_file() and is_log(path):
        return read_log(path)
    cases = read_problems(path)
    cells = chosen_cells(device, [cases[0].problem.family], dtypes)
    return [Job(cell, case.problem) for cell in cells for case in cases]


def _recipe(device: "Device", ids: list[str], table: str) -> str:
    from hipwright.families.shared.describe import detailed_account
    from hipwright.runtime.library import library_of

    library = library_of(device)
    kernels = [library.kernels[name] for name in ids]

    def lines(**keys: object) -> str:
        return "\n".join(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in keys.items())

    parts = [
        lines(
            targets=sorted({str(library.pack_of[name].target) for name in ids}),
            dtypes=sorted({str(kind) for k in kernels for kind in (k.dtype, k.traits["b_dtype"])}),
            simulate=device.simulated,
            tuning=table,
        )
    ]
    fusions: dict[str, dict[str, object]] = {}
    for kernel in kernels:
        fusions |= (offered := library.fusions(kernel.family))
        entry = detailed_account(library.pack_of[kernel.id], kernel)
        parts.append(f"{entry}\n{lines(fusions=list(offered))}" if offered else entry)
    parts += (f"[fusions.{json.dumps(name)}]\n{lines(**keys)}" for name, keys in fusions.items())
    return "\n\n".join(parts) + "\n"


def _report(result: "Result") -> None:
    for wrong in result.wrong:
        print(f"  WRONG, and left out: {wrong.solution}, {wrong.partition}: {wrong.failure}")
    for solution, settings, microseconds in result.timings[:1]:
        how = ", ".join(f"{key}={value}" for key, value in settings.items())
        print(f"  {result.before.microseconds:,.1f} -> {microseconds:,.1f} us: {solution}, {how}")


def tune(
    workload: Annotated[
        Path, typer.Argument(help="A CSV file of problems, or the file that HIPWRIGHT_LOG named.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The table. One that exists is added to.")
    ] = Path("tuning.json"),
    device: DeviceName = None,
    dtypes: Annotated[
        str, typer.Option("--dtypes", "--dtype", help="For a CSV file. A log has its own.")
    ] = "fp16",
    again: Annotated[
        bool, typer.Option("--again", help="Also time the problems that the table has.")
    ] = False,
    recipe: Annotated[
        Path | None, typer.Option(help="Also write a recipe of only the kernels that it needs.")
    ] = None,
    within: Annotated[
        float, typer.Option(min=0, help="How many percent slower the recipe may be, to be smaller.")
    ] = 3.0,
) -> None:
    """Time the solutions of a workload on this GPU, and write a table that selection uses."""
    from hipwright.runtime import tuning
    from hipwright.runtime.devices import as_device, default_device
    from hipwright.runtime.workload_log import LOG_VARIABLE
    from hipwright.testing.tuner import Tuner, fewest_kernels

    for variable in (LOG_VARIABLE, tuning.TABLE_VARIABLE):  # they are for the tuned program
        os.environ.pop(variable, None)
    if recipe and recipe.resolve() in (output.resolve(), workload.resolve()):
        raise ArgumentError(f"The recipe would overwrite {recipe}. Give it a name of its own.")
    if math.isnan(within):
        raise ArgumentError("--within is not a number. Give a percentage, such as 3.")
    place = as_device(device) if device else default_device(None)
    jobs = _jobs(workload, place, dtypes)
    kind = tuning.kind_of_device(place)

    def saved() -> tuning.Table:
        return tuning.read_table(output) if output.exists() else {}

    timed = saved().get(kind, {})
    print(f"On {place!r}. Each time is a plain call's, then the best.")
    if place.simulated:
        print("These are CPU times. Only this simulator will use them.", file=sys.stderr)

    served: dict[str, list[tuning.Timing]] = {}
    failed = False
    for number, job in enumerate(jobs, 1):
        print(f"[{number}/{len(jobs)}] {job.cell} {job.problem}", flush=True)
        if job.problem.flops > gflop_limit(place) * 1e9:
            print("  left out, as too large for a simulator")
            continue
        tuner = Tuner(place, job)
        ids = {solution.id for solution in tuner.solutions}
        known = [timing for timing in timed.get(tuner.signature, ()) if timing.solution in ids]
        if not ids:
            print("  left out, as it has nothing to multiply")
        elif tuner.signature in served or (len(known) == len(ids) and not again):
            print("  already in the table")
            served.setdefault(tuner.signature, known)
        else:
            _report(result := tuner.run())
            failed |= bool(result.wrong)
            table = saved()  # another run may have added to it
            served[tuner.signature] = table.setdefault(kind, {})[tuner.signature] = result.timings
            tuning.write_table(output, table)
    if not any(served.values()):
        raise ArgumentError("Nothing was tuned. Give problems that this device can multiply.")
    print(f"To use the table: export {tuning.TABLE_VARIABLE}={output.resolve()}")
    if recipe:
        kept = fewest_kernels(list(served.values()), within / 100)
        table_path = os.path.relpath(output.resolve(), recipe.parent.resolve())
        tuning.write_whole(recipe, _recipe(place, kept, table_path))
        print(f"To build its {len(kept)} kernel(s), with the table: hipwright build {recipe}")
    raise typer.Exit(int(failed))
