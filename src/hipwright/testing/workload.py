"""The problems that `tune` is given: a CSV file, or the log of a program."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hipwright.dtypes import DTYPES, INPUT_KINDS
from hipwright.errors import ArgumentError, Error
from hipwright.families.conv.window import whole
from hipwright.testing.conformance import Cell
from hipwright.testing.problem_files import Row, conv_case, gemm_case, list_case
from hipwright.testing.problems import Experts
from hipwright.testing.suites import Case
from hipwright.testing.trial import Problem


class Job(NamedTuple):
    cell: Cell
    problem: Problem
    signature: str = ""  # if a program logged it


def _list(row: Row) -> Case:
    groups = (dict(zip("mnk", s.split("x"), strict=False)) for s in row.text("sizes").split(","))
    return list_case([Row(row.line, {"k": "0"} | row.cells | group, ",") for group in groups])


def _experts(row: Row) -> Case:
    """The offsets stay on the device, so the tokens are dealt evenly."""
    tokens, experts = row.whole("tokens"), whole("experts", row.whole("experts"), 1)
    counts = tuple((tokens + expert) // experts for expert in range(experts))
    layout = row.choice("layout", ["rc", "rr"], "rc")
    return Case(Experts(counts, row.whole("n"), row.whole("k"), layout, fusion=row.fusion))


_FORMS = {"gemm": gemm_case, "list": _list, "experts": _experts, "conv": conv_case}


def is_log(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        form, _, rest = " ".join(file.read(4096).split()).partition(" ")
    return form in _FORMS and rest.startswith("a=")


def _job(number: int, line: str) -> Job:
    form, *words = line.split()
    if form not in _FORMS or not all("=" in word for word in words):
        raise ArgumentError("this is not a logged problem. Delete the line.")
    row = Row(number, dict(word.split("=", 1) for word in words), ",")
    problem = replace(
        _FORMS[form](row).problem,
        beta=row.real("beta", 0) or None,
        scales=bool(row.whole("scales", 0)),
        out_kind=row.choice("out", sorted({dtype.kind for dtype in DTYPES.values()}), "") or None,
    )
    a, b = (row.choice(operand, list(INPUT_KINDS), "fp16") for operand in "ab")
    return Job(Cell(problem.family, a, b), problem, line)


def read_log(path: Path) -> list[Job]:
    jobs: dict[str, Job] = {}
    for number, text in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        line = " ".join(text.split())  # it is the key that a call must match
        try:
            if line and line not in jobs:
                jobs[line] = _job(number, line)
        except Error as error:
            raise ArgumentError(f"{path}, line {number}: {error}") from None
    return list(jobs.values())
