"""The cases of the smoke and extended suites, which are the same on every device."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, Literal, NamedTuple

from hipwright.families.conv.window import Sweep
from hipwright.fusion.definition import STOCK_FUSIONS, Fusion
from hipwright.testing.problems import Conv, Experts, Gemm, GemmList
from hipwright.testing.trial import Problem

Suite = Literal["smoke", "extended"]
LAYOUTS = ("rcr", "rrr", "ccr", "crr")
# Between them, these use every operation and every slot that a program has.
EVERY_FUNCTION = Fusion(
    "tanh(acc) * erf(acc / 4) + (exp(-abs(acc)) + sigmoid(d)) / (log(2 + d**2) + sqrt(abs(bias)))"
    " - min(acc, 1) / s",
    tensors=["d", "bias"],
    scalars=["s"],
)
ON_INPUTS = Fusion(
    "acc + d",
    a="relu(a + more_a) * s",
    b="b - more_b + 1",
    tensors=["more_a", "more_b", "d"],
    scalars=["s"],
)


class Case(NamedTuple):
    problem: Problem
    settings: dict[str, Any] = {}  # noqa: RUF012  (keywords of the call)
    integers: bool = True
    every_solution: bool = False

    def __str__(self) -> str:
        words = [f"{key}={value}" for key, value in self.settings.items()]
        return " ".join((str(self.problem), *words, *["real"] * (not self.integers)))


def cases_of(family: str, kind: str, suite: Suite, seed: int, has_fp8: bool) -> Iterator[Case]:
    fixed, draw = {
        "gemm": (_gemm, _random_gemm),
        "grouped_gemm": (_grouped, _random_list),
        "conv": (_conv, _random_conv),
    }[family]
    yield from fixed(has_fp8)
    generator = random.Random(f"{seed} {family} {kind}")
    for number in range(40 if suite == "extended" else 4):
        problem = draw(generator, 700 if suite == "extended" else 150)
        partitions = [
            "auto",
            "data-parallel",
            "split-k",
            *["stream-k"] * (family != "grouped_gemm"),
        ]
        settings = {
            "partition": generator.choice(partitions),
            "persistent": generator.random() < 0.5,
        }
        yield Case(problem, settings, integers=number % 2 == 0, every_solution=suite == "extended")


def _arithmetic(problem: Problem, has_fp8: bool) -> Iterator[Case]:
    yield Case(replace(problem, alpha=37.0, beta=-3.0))
    yield Case(replace(problem, beta=0.0))
    yield Case(replace(problem, alpha=0.0, beta=2.0))
    yield Case(replace(problem, alpha=-0.0, beta=1.0))
    yield Case(replace(problem, scales=True, alpha=0.75, beta=1.25), integers=False)
    for out_kind in ("fp32", "fp16", "bf16", "int8", *("fp8", "bf8") * has_fp8):
        yield Case(replace(problem, alpha=3.0, beta=1.0, out_kind=out_kind))
    for fusion in (EVERY_FUNCTION, ON_INPUTS):
        yield Case(replace(problem, fusion=fusion, out_kind="fp32"), integers=fusion is ON_INPUTS)


def _partitions(problem: Problem, stream_k: bool = True) -> Iterator[Case]:
    for persistent, reduction in product((False, True), ("linear", "tree")):
        settings = {"persistent": persistent, "reduction": reduction}
        yield Case(problem, {"splits": 11, **settings})
        if stream_k:
            yield Case(replace(problem, alpha=2.0, beta=1.0), {"partition": "stream-k", **settings})
    yield Case(replace(problem, fusion="bias_relu"), {"splits": 3}, integers=False)
    if stream_k:
        yield Case(
            replace(problem, alpha=2.0, beta=1.0), {"splits": 11, "reduction": "second-pass"}
        )
        atomic = replace(problem, alpha=2.0, beta=3.0, out_kind="fp32")
        yield Case(atomic, {"partition": "stream-k", "reduction": "atomic"})


def _gemm(has_fp8: bool) -> Iterator[Case]:
    for layout in LAYOUTS:
        yield Case(Gemm(272, 272, 400, layout), {"partition": "data-parallel"}, every_solution=True)
        yield Case(
            Gemm(17, 19, 5, layout, batch=2, leading=(21, 23, 25)), every_solution=layout == "rcr"
        )
        yield Case(
            Gemm(48, 80, 48, layout[:2] + "c", batch=3, leading=(64, 96, 64)), integers=False
        )
    yield Case(Gemm(70, 264, 1104), {"partition": "stream-k"}, every_solution=True)
    yield from (Case(Gemm(*size)) for size in ((1, 1, 1), (1, 40, 64), (40, 1, 64), (4096, 8, 94)))
    yield Case(Gemm(9, 9, 0, beta=2.0))
    yield from _arithmetic(Gemm(37, 44, 80, leading=(0, 0, 48)), has_fp8)
    yield from (Case(Gemm(33, 72, 64, fusion=name), integers=False) for name in STOCK_FUSIONS)
    yield from _partitions(Gemm(100, 136, 1552))
    for order in ("1d", "2d", "xcd"):
        yield Case(Gemm(700, 400, 32, batch=2), {"tile_order": order, "persistent": order == "xcd"})


def _grouped(has_fp8: bool) -> Iterator[Case]:
    ragged = ((130, 144, 208), (0, 16, 16), (5, 7, 3), (33, 48, 0), (16, 0, 16), (1, 272, 80))
    for layout in ("rcr", "rrr"):
        yield Case(GemmList(ragged, layout), every_solution=True)
        yield Case(
            Experts((0, 140, 1, 0, 37), 144, 208, layout[:2], unrouted=40), every_solution=True
        )
    yield Case(GemmList(ragged, "crc"), integers=False)
    yield Case(GemmList(((3, 5, 7),) * 20))
    yield Case(Experts((1, 0, 0, 2) * 80, 16, 16))
    for problem in (
        GemmList(((20, 24, 48), (9, 11, 32))),
        Experts((10, 0, 23), 40, 48, unrouted=3),
    ):
        yield from _arithmetic(problem, has_fp8)
    yield from _partitions(GemmList(((40, 48, 1552), (70, 16, 48), (8, 8, 0))), stream_k=False)
    yield from _partitions(Experts((40, 0, 9), 48, 1552, unrouted=5), stream_k=False)


def _conv(has_fp8: bool) -> Iterator[Case]:
    three = (Sweep(9, 3, 1, 1, 1, 1), Sweep(11, 3, 1, 1, 1, 1))
    odd = (Sweep(5, 2, 2, 1, 0, 1), Sweep(7, 3, 1, 2, 3, 1), Sweep(9, 2, 3, 3, 2, 0))
    yield Case(Conv(2, 2, 48, 136, three), every_solution=True)
    yield Case(Conv(2, 3, 16, 24, odd), every_solution=True)
    yield Case(Conv(1, 2, 64, 24, three), every_solution=True)
    yield Case(Conv(2, 2, 80, 40, (Sweep(9), Sweep(10))), every_solution=True)
    yield Case(Conv(2, 1, 32, 40, (Sweep(9, 1, 2), Sweep(10, 1, 3))), every_solution=True)
    yield Case(Conv(1, 2, 16, 16, (Sweep(70, 5, 1, 1, 2, 2),)), every_solution=True)
    for channels in (1, 2, 4, 8, 16):
        yield Case(Conv(3, 80 // channels, channels, channels, three), every_solution=True)
        yield Case(Conv(1, 3, channels, channels, odd, beta=1.0), every_solution=True)
    # Enough for a workgroup to take several tiles, with a part of one at each edge.
    for channels, taps, stride in ((1, 5, 1), (1, 7, 2), (4, 3, 2), (16, 3, 1)):
        sweeps = (Sweep(37, taps, stride, 1, taps // 2, taps // 2),) * 2
        yield Case(Conv(3, 48 // channels, channels, channels, sweeps))
    stem = (Sweep(19, 7, 2, 1, 3, 3), Sweep(21, 7, 2, 1, 3, 3))
    yield Case(Conv(2, 1, 3, 40, stem, "channels_first"), every_solution=True)
    yield Case(Conv(1, 2, 8, 8, (Sweep(6, 5, 1, 1, 2, 2),) * 2), every_solution=True)
    for layout, (channels, outputs) in product(
        ("channels_last", "channels_first", "group_major"), ((3, 10), (24, 56), (4, 4))
    ):
        yield Case(Conv(2, 3, channels, outputs, three, layout, fusion="bias_relu"), integers=False)
    yield from _arithmetic(Conv(2, 2, 16, 12, three), has_fp8)
    yield from _partitions(Conv(1, 2, 176, 40, three))


def _size(generator: random.Random, largest: int) -> int:
    size = int(largest ** generator.random())
    return -(-size // 16) * 16 if generator.random() < 0.5 else size


def _random_gemm(generator: random.Random, largest: int) -> Problem:
    m, n, k = (_size(generator, largest * scale) for scale in (1, 1, 4))
    layout = "".join(generator.choice("rc") for _ in range(3))
    tight = [
        k if layout[0] == "r" else m,
        n if layout[1] == "r" else k,
        n if layout[2] == "r" else m,
    ]
    lda, ldb, ldc = (size + generator.choice((0, 0, 16, generator.randrange(32))) for size in tight)
    batch, beta = generator.choice((1, 1, 2, 5)), generator.choice((0.5, 1.0, 2.0))
    return Gemm(
        m, n, k, layout, batch, (lda, ldb, ldc), alpha=float(generator.randint(1, 9)), beta=beta
    )


def _random_list(generator: random.Random, largest: int) -> Problem:
    def size() -> int:
        return _size(generator, largest)

    groups = range(generator.randint(2, 7))
    if generator.random() < 0.5:
        return GemmList(
            tuple((size(), size(), size()) for _ in groups), generator.choice(LAYOUTS), beta=1.0
        )
    counts = (size(), *(generator.choice((0, size())) for _ in groups))
    return Experts(
        counts, size(), size(), generator.choice(("rc", "rr")), generator.choice((0, 9)), beta=1.0
    )


def _random_conv(generator: random.Random, largest: int) -> Problem:
    def sweep(rank: int) -> Sweep:
        taps, stride, dilation, left, right = (
            generator.randint(*limits) for limits in ((1, 4), (1, 3), (1, 2), (0, 3), (0, 3))
        )
        return Sweep(
            dilation * taps + generator.randrange(round(largest ** (1 / rank))),
            taps,
            stride,
            dilation,
            left,
            right,
        )

    rank, channels = generator.randint(1, 3), generator.choice((1, 2, 3, 4, 8, 24, 32, 56))
    outputs = generator.choice((channels, _size(generator, 80)))
    layout = generator.choice(("channels_last", "channels_first", "group_major"))
    sweeps = tuple(sweep(rank) for _ in range(rank))
    return Conv(
        generator.randint(1, 3),
        generator.randint(1, 5),
        channels,
        outputs,
        sweeps,
        layout,
        beta=1.0,
    )
