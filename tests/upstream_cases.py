"""Composable Kernel's and Tensile's cases, where they take more than `read_problems`."""

import csv

from support import case_file

from hipwright.runtime.library import library_of
from hipwright.testing.problem_files import read_problems
from hipwright.testing.problems import Gemm
from hipwright.testing.suites import Case


def rows_of(name):
    with case_file(name).open() as file:
        return list(csv.DictReader(file))


def cases_in(name, most_gflop=float("inf")):
    return [c for c in read_problems(case_file(name)) if c.problem.flops <= most_gflop * 1e9]


def grouped_cases(most_gflop=float("inf")):
    """Upstream sweeps split-K wherever a case does not fix it."""
    for case in cases_in("grouped_gemm.csv", most_gflop):
        large_k = case.problem.sizes[0][2] >= 4096
        sweep = (32, 64) if large_k else (1, 2, 3, 5, 8)
        for splits in [case.settings["splits"]] if case.settings else sweep:
            yield case._replace(settings={"splits": splits, "persistent": splits % 2 == 0})


def stream_k_cases(device, kind, suites, persistent):
    """Their sizes are in tiles and compute units, so each kernel gets its own."""
    rows = [row for row in rows_of("streamk_shapes.csv") if row["suite"] in suites]
    for kernel in library_of(device).of_family("gemm"):
        if (kernel.dtype, kernel.traits["b_dtype"], kernel.traits["layouts"]) != (
            kind,
            kind,
            ["rc"],
        ):
            continue
        for row in rows:
            sizes = (
                int(row[f"{axis}_const"])
                + tile * int(row[f"{axis}_tiles"])
                + tile * int(row.get(f"{axis}_tiles_per_cu", 0)) * device.compute_units
                for axis, tile in zip("mnk", kernel.traits["tile"], strict=True)
            )
            problem = Gemm(*sizes)
            settings = {"partition": "stream-k", "persistent": persistent, "solution": kernel.id}
            for reduction in ("linear", "tree") if row["suite"] == "reduction" else ("auto",):
                yield Case(problem, settings | {"reduction": reduction})
