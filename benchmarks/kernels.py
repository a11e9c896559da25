"""Each class of problem beside its peers: the listed shapes, and fresh random ones."""

import random
import sys
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import torch
from classes import CLASSES
from markdown_table import table
from matplotlib.figure import Figure
from problems import Problem
from timing import Replay, check, copies_for, machine, side_by_side

FRESH = 4  # shapes of each class


class Row(NamedTuple):
    kind: str
    peer: str
    problem: Problem
    fresh: bool
    ours_us: float
    peer_us: float

    @property
    def ratio(self) -> float:
        return self.peer_us / self.ours_us


def _rows(kind: str, problem: Problem, fresh: bool) -> list[Row]:
    torch.cuda.empty_cache()
    sets = [problem.make() for _ in range(copies_for(problem.footprint))]
    # Tuning torch.compile takes longer than all else together, so it gets only the listed shapes.
    names = [name for name in sets[0].peers if not (fresh and name == "torch.compile")]
    replays = {name: Replay([calls.peers[name] for calls in sets]) for name in names}
    replays["ours"] = ours = Replay([calls.ours() for calls in sets])
    times = side_by_side(replays)
    check(ours.result, sets[0].reference(), problem.k, problem.dtype)
    print(kind, problem.name, {name: round(us, 1) for name, us in times.items()}, file=sys.stderr)
    return [Row(kind, name, problem, fresh, times["ours"], times[name]) for name in names]


def _summary(rows: list[Row]) -> str:
    ratios = [row.ratio for row in rows]
    return f"{geometric_mean(ratios):.2f}x (worst {min(ratios):.2f}x)" if ratios else ""


def _plot(classes: list[list[Row]], path: Path) -> None:
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for fresh, marker, label in ((False, "o", "listed"), (True, "x", "fresh")):
        points = [
            (row.ratio, y) for y, rows in enumerate(classes) for row in rows if row.fresh == fresh
        ]
        axes.plot(*zip(*points, strict=True), marker, label=label)
    axes.axvline(1, color="0.5")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(classes)), [f"{rows[0].kind}: {rows[0].peer}" for rows in classes])
    axes.set(xlabel="the peer's time over ours", title=torch.cuda.get_device_name())
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path, dpi=90)


def measure(docs: Path) -> str:
    seed = random.randrange(10**6)
    generator, rows = random.Random(seed), []
    for kind, shapes in CLASSES.items():
        own = [
            row
            for sizes in shapes.listed + shapes.fresh(generator, FRESH)
            for row in _rows(kind, shapes.problem(*sizes), sizes not in shapes.listed)
        ]
        rows += sorted(own, key=lambda row: row.peer)
    classes = [list(own) for _, own in groupby(rows, lambda row: (row.kind, row.peer))]
    _plot(classes, docs / "kernels.png")
    summary = table(
        ["Class", "Peer", "Listed shapes", "Fresh shapes"],
        (
            [
                own[0].kind,
                own[0].peer,
                *(_summary([r for r in own if r.fresh == fresh]) for fresh in (False, True)),
            ]
            for own in classes
        ),
    )
    details = table(
        ["Class", "Problem", "Ours, us", "TFLOP/s", "Peer", "Peer, us", "Ratio"],
        (
            [
                r.kind,
                r.problem.name + " (fresh)" * r.fresh,
                f"{r.ours_us:.1f}",
                f"{r.problem.flops / r.ours_us / 1e6:.0f}",
                r.peer,
                f"{r.peer_us:.1f}",
                f"{r.ratio:.2f}",
            ]
            for r in rows
        ),
    )
    return (
        f"On {machine()}. The fresh shapes' seed is {seed}.\n\n{summary}\n\n![Each row's "
        "ratio](kernels.png)\n\n"
        f"<details><summary>Every row</summary>\n\n{details}\n\n</details>"
    )
