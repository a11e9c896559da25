"""The classes of problem: the listed shapes of each, and how to draw fresh ones of its kind."""

import math
import random
from collections.abc import Callable
from itertools import islice, repeat
from typing import NamedTuple

import problems

Sizes = tuple[int, ...]


class Class(NamedTuple):
    problem: Callable[..., problems.Problem]
    listed: list[Sizes]
    draw: Callable[[random.Random], Sizes]

    def fresh(self, generator: random.Random, count: int) -> list[Sizes]:
        draws = map(self.draw, repeat(generator))
        return list(islice((sizes for sizes in draws if sizes not in self.listed), count))


def between(generator: random.Random, low: int, high: int, multiple: int = 1) -> int:
    """Log-uniform."""
    size = math.exp(generator.uniform(math.log(low), math.log(high)))
    return max(round(size / multiple), 1) * multiple


def _ranges(*ranges: tuple[int, int, int]) -> Callable[[random.Random], Sizes]:
    return lambda generator: tuple(between(generator, *limits) for limits in ranges)


def _unaligned(generator: random.Random) -> Sizes:
    m, n, k = (between(generator, 500, 5000) for _ in range(3))
    return m, n | 1, k


def _grouped_conv(generator: random.Random) -> Sizes:
    channels, size = generator.choice((1, 1, 4, 8, 16, 24, 32, 48)), between(generator, 10, 60)
    groups = between(generator, 128, 512, 8 * channels) // channels
    taps = generator.choice((3, 5, 7)) if channels == 1 else 3
    return (
        between(generator, 8, 48),
        groups,
        channels,
        channels,
        size,
        taps,
        generator.choice((1, 1, 1, 2)),
    )


def _dense_conv(generator: random.Random) -> Sizes:
    channels = between(generator, 64, 512, 64)
    size = between(generator, 2000, 5000) // channels + 3
    return (
        between(generator, 8, 48),
        1,
        channels,
        between(generator, 64, 512, 64),
        size,
        generator.choice((1, 3, 3)),
    )


CLASSES = {
    "square": Class(
        problems.gemm,
        [(s, s, s) for s in (1024, 2048, 4096, 8192)],
        lambda g: (between(g, 1000, 8000, 64),) * 3,
    ),
    "tail": Class(
        problems.gemm,
        [(1536, 1536, 8192), (2176, 2176, 8192), (1152, 3840, 8192), (640, 7168, 7168)],
        _ranges((600, 2400, 128), (1500, 7000, 128), (6000, 9000, 64)),
    ),
    "fp8": Class(
        problems.fp8,
        [(4096, 4096, 4096), (64, 4096, 14336), (2176, 2176, 8192)],
        _ranges((64, 5000, 16), (2000, 6000, 64), (3000, 14000, 128)),
    ),
    "decode": Class(
        problems.gemm,
        [(1, 4096, 4096), (16, 14336, 4096), (64, 4096, 14336), (128, 4096, 4096)],
        _ranges((1, 128, 1), (3000, 15000, 128), (3000, 15000, 128)),
    ),
    "deep-k": Class(
        problems.gemm,
        [(128, 128, 65536), (256, 256, 32768), (512, 512, 16384), (512, 8, 500000)],
        _ranges((96, 512, 8), (8, 512, 8), (16000, 200000, 64)),
    ),
    "unaligned": Class(
        problems.unaligned,
        [
            (4095, 4097, 4099),
            (2048, 50257, 768),
            (1000, 1001, 1002),
            (35, 8457, 4096),
            (773, 1291, 5003),
        ],
        _unaligned,
    ),
    "fused, K up to 512": Class(
        problems.fused,
        [(8192, 4096, 512), (16384, 1024, 256)],
        _ranges((4000, 20000, 8), (1000, 4000, 64), (128, 512, 64)),
    ),
    "fused, deep": Class(problems.fused, [(4096, 4096, 4096)], _ranges(*[(2000, 5000, 64)] * 3)),
    "moe": Class(
        problems.moe,
        [
            (8, 4096, 14336, 4096),
            (64, 2048, 1408, 2048),
            (128, 8192, 768, 2048),
            (128, 512, 768, 2048),
        ],
        _ranges((8, 128, 8), (512, 8192, 8), (700, 4000, 128), (1500, 4000, 128)),
    ),
    "ragged": Class(
        problems.ragged, [(32, 512), (64, 1024), (16, 2048)], _ranges((16, 64, 1), (500, 2000, 8))
    ),
    "grouped convolution": Class(
        problems.conv,
        [
            *((32, 32, channels, channels, 224 // channels, 3) for channels in (4, 8, 16, 32)),
            (32, 32, 8, 8, 56, 3, 2),
            (32, 9, 24, 24, 28, 3),
            (32, 8, 56, 56, 14, 3),
            (32, 3, 80, 80, 28, 1),
            (32, 144, 1, 1, 56, 3),
            (32, 192, 1, 1, 28, 7),
            (4, 32, 4, 4, 28, 3, 1, 3),
            (4, 8, 16, 16, 28, 3, 1, 3),
        ],
        _grouped_conv,
    ),
    "dense convolution": Class(
        problems.conv,
        [
            (32, 1, 64, 64, 56, 3),
            (32, 1, 256, 256, 14, 3),
            (32, 1, 3, 64, 224, 7, 2),
            (4, 1, 64, 64, 28, 3, 1, 3),
        ],
        _dense_conv,
    ),
}
