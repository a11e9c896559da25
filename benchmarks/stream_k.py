"""Stream-K against our own data-parallel kernels, and how well `auto` and selection choose."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from classes import between
from markdown_table import table
from matplotlib.figure import Figure
from problems import Problem, gemm
from timing import Replay, check, copies_for, machine, side_by_side

SHAPES = 1000
EVERY_SOLUTION = 100  # of those shapes


def _problems() -> Iterator[Problem]:
    generator = random.Random(2023)
    for _ in range(SHAPES):
        m, n, k = (between(generator, 128, 8192, 8) for _ in range(3))
        yield gemm(m, n, k)


def _times(problem: Problem, every_solution: bool) -> dict[str, float]:
    sets = [problem.make() for _ in range(min(copies_for(problem.footprint), 12))]
    operation, arguments, expected = sets[0].operation, sets[0].arguments, sets[0].reference()
    settings: dict[str, dict[str, Any]] = {
        name: {"partition": name} for name in ("auto", "data-parallel", "stream-k")
    }
    if every_solution:
        settings |= {
            s.id: {"solution": s.id} for s in operation.solutions(**arguments) if "-rc-" in s.id
        }
    replays = {}
    for name, own in settings.items():
        arguments["out"].fill_(torch.nan)
        replays[name] = Replay([calls.ours(**own) for calls in sets])
        check(replays[name].result, expected, problem.k, problem.dtype)
    return side_by_side(replays, rounds=3)


def measure(docs: Path) -> str:
    problems = list(_problems())
    times = []
    for number, problem in enumerate(problems):
        times.append(_times(problem, number < EVERY_SOLUTION))
        if number % 20 == 0:
            torch.cuda.empty_cache()
    auto, parallel, streamed = (
        np.array([t[name] for t in times]) for name in ("auto", "data-parallel", "stream-k")
    )
    best = np.array([min(t.values()) for t in times[:EVERY_SOLUTION]])

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, own in (("stream-k", streamed), ("auto", auto)):
        axes.semilogx([p.flops for p in problems], parallel / own, ".", markersize=3, label=name)
    axes.axhline(1, color="0.5")
    axes.set(
        xlabel="flops", ylabel="speed-up over data-parallel", title=torch.cuda.get_device_name()
    )
    axes.legend()
    figure.savefig(docs / "stream-k.png", dpi=90)

    rows = [
        [
            "`auto` is within 5% of the better of data-parallel and Stream-K",
            f"{np.mean(auto <= 1.05 * np.minimum(parallel, streamed)):.1%} of {SHAPES}",
        ],
        [
            "Stream-K is at least 5% faster than data-parallel",
            f"{np.mean(1.05 * streamed <= parallel):.1%} of {SHAPES}, by up to "
            f"{max(parallel / streamed):.2f}x",
        ],
        [
            "`auto` is at least 5% faster than data-parallel",
            f"{np.mean(1.05 * auto <= parallel):.1%} of {SHAPES}, by up to "
            f"{max(parallel / auto):.2f}x",
        ],
        [
            "The untuned choice is within 10% of the best solution",
            f"{np.mean(auto[:EVERY_SOLUTION] <= 1.1 * best):.0%} of {EVERY_SOLUTION}",
        ],
    ]
    return (
        f"On {machine()}.\n\n{table(['', 'Shapes'], rows)}\n\n![Speed-up of each "
        "shape](stream-k.png)"
    )
