"""The problems of each family, and their NumPy references."""

import math
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, ClassVar

import numpy as np

from hipwright.dtypes import Dtype
from hipwright.families.conv.window import Sweep
from hipwright.runtime.view import dense_strides
from hipwright.testing.trial import Arithmetic, Array, Data, Problem, Trial


def _by(sizes: tuple[int, ...]) -> str:
    return "x".join(map(str, sizes))


@dataclass(frozen=True)
class Gemm(Problem):
    family: ClassVar[str] = "gemm"
    m: int
    n: int
    k: int
    layout: str = "rcr"  # whether A, B and the output are row- or column-major
    batch: int = 1
    leading: tuple[int, int, int] = (0, 0, 0)  # dimensions of A, B and the output; 0 for tight

    @property
    def flops(self) -> int:
        return 2 * self.batch * self.m * self.n * self.k

    def __str__(self) -> str:
        extra = f" batch={self.batch}" * (self.batch != 1) + f" ld={_by(self.leading)}" * any(
            self.leading
        )
        return f"gemm {_by((self.m, self.n, self.k))} {self.layout}{extra}{super().__str__()}"

    def _stored(self, which: int, rows: int, cols: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        by_rows = self.layout[which] == "r"
        leading = self.leading[which] or max(cols if by_rows else rows, 1)
        strides = (leading * rows, leading, 1) if by_rows else (leading * cols, 1, leading)
        return (self.batch, rows, cols)[self.batch == 1 :], strides[self.batch == 1 :]

    def trial(self, data: Data, out_dtype: Dtype) -> Trial:
        (a_shape, a_strides), (b_shape, b_strides) = (
            self._stored(0, self.m, self.k),
            self._stored(1, self.k, self.n),
        )
        a, b = (
            data.array(a_shape, data.a, a_strides, self.k),
            data.array(b_shape, data.b, b_strides, self.k),
        )
        shape, strides = self._stored(2, self.m, self.n)
        out, around = data.blank(shape, out_dtype, strides), Arithmetic(self, data)
        expected = around.output(
            lambda: around.input("a", a, data.a) @ around.input("b", b, data.b),
            out,
            out_dtype,
            (self.m, 1),
            (self.n,),
        )
        return Trial(
            {"a": a, "b": b, "out": out, **around.arguments}, [expected], self.k, around.exact
        )


@dataclass(frozen=True)
class GemmList(Problem):
    family: ClassVar[str] = "grouped_gemm"
    sizes: tuple[tuple[int, int, int], ...]
    layout: str = "rcr"

    @property
    def flops(self) -> int:
        return sum(2 * math.prod(size) for size in self.sizes)

    def __str__(self) -> str:
        shown = ",".join(map(_by, self.sizes[:2])) + f",..{len(self.sizes)}" * (len(self.sizes) > 2)
        return f"grouped_gemm {shown} {self.layout}{super().__str__()}"

    def trial(self, data: Data, out_dtype: Dtype) -> Trial:
        shared = {key: getattr(self, key) for key in ("alpha", "beta", "scales", "fusion")}
        trials = [Gemm(*size, self.layout, **shared).trial(data, out_dtype) for size in self.sizes]

        def gathered(values: list[Any]) -> Any:
            if isinstance(values[0], dict):
                return {key: gathered([value[key] for value in values]) for key in values[0]}
            return values if isinstance(values[0], np.ndarray) else values[0]

        arguments = gathered([trial.arguments for trial in trials])
        return Trial(
            arguments,
            [t.expected[0] for t in trials],
            max(k for *_, k in self.sizes),
            trials[0].exact,
        )


@dataclass(frozen=True)
class Experts(Problem):
    family: ClassVar[str] = "grouped_gemm"
    counts: tuple[int, ...]  # of each expert's tokens
    n: int
    k: int
    layout: str = "rc"
    unrouted: int = 0  # tokens after the last expert's

    @property
    def flops(self) -> int:
        return 2 * sum(self.counts) * self.n * self.k

    def __str__(self) -> str:
        sizes = _by((sum(self.counts) + self.unrouted, self.n, self.k))
        return f"experts E{len(self.counts)} {sizes} {self.layout}{super().__str__()}"

    def trial(self, data: Data, out_dtype: Dtype) -> Trial:
        experts, tokens, n, k = len(self.counts), sum(self.counts) + self.unrouted, self.n, self.k
        a = data.array((tokens, k), data.a, k=k)
        b = data.array((experts, k, n), data.b, (k * n, 1, k) if self.layout == "rc" else None, k)
        offsets = np.cumsum(self.counts, dtype=np.int32)
        out, around = data.blank((tokens, n), out_dtype), Arithmetic(self, data)

        def multiply() -> Array:
            left, right = around.input("a", a, data.a), around.input("b", b, data.b)
            parts = [
                left[start:end] @ w
                for (start, end), w in zip(pairwise([0, *offsets]), right, strict=True)
            ]
            return np.concatenate([*parts, np.zeros((self.unrouted, n), left.dtype)])

        expected = around.output(multiply, out, out_dtype, (tokens, 1), (1, n))
        expected[tokens - self.unrouted :] = 0
        return Trial(
            {"a": a, "b": b, "offsets": offsets, "out": out, **around.arguments},
            [expected],
            k,
            around.exact,
        )


@dataclass(frozen=True)
class Conv(Problem):
    family: ClassVar[str] = "conv"
    images: int
    groups: int
    channels: int  # in one group, as are `outputs`
    outputs: int
    sweeps: tuple[Sweep, ...]
    layout: str = "channels_last"

    @property
    def flops(self) -> int:
        per_pair = math.prod(sweep.output * sweep.filter for sweep in self.sweeps)
        return 2 * self.images * self.groups * self.channels * self.outputs * per_pair

    def __str__(self) -> str:
        image, taps, stride, dilation, left, right = map(_by, zip(*self.sweeps, strict=True))
        return (
            f"conv N{self.images} G{self.groups} C{self.channels} K{self.outputs} {image} F{taps} "
            f"s{stride} d{dilation} p{left}+{right} {self.layout}{super().__str__()}"
        )

    def _stored(self, channels: int, image: list[int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        if self.layout == "group_major":
            shape = (self.images, self.groups, channels, *image)
            return shape, dense_strides(shape, [2, *range(len(shape) - 1, 2, -1), 0, 1])
        shape = (self.images, self.groups * channels, *image)
        return shape, self._strides(shape)

    def _strides(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        channels_last = [1, *range(len(shape) - 1, 1, -1), 0]
        return dense_strides(shape, None if self.layout == "channels_first" else channels_last)

    def trial(self, data: Data, out_dtype: Dtype) -> Trial:
        image, taps, stride, dilation, left, right = zip(*self.sweeps, strict=True)
        k = self.channels * math.prod(taps)
        x_shape, x_strides = self._stored(self.channels, list(image))
        w_shape = (self.groups * self.outputs, self.channels, *taps)
        x, w = (
            data.array(x_shape, data.a, x_strides, k),
            data.array(w_shape, data.b, self._strides(w_shape), k),
        )
        shape, strides = self._stored(self.outputs, [sweep.output for sweep in self.sweeps])
        out, around, ones = (
            data.blank(shape, out_dtype, strides),
            Arithmetic(self, data),
            [1] * len(image),
        )
        expected = around.output(
            lambda: self._convolve(
                around.input("a", x, data.a), around.input("b", w, data.b)
            ).reshape(shape),
            out,
            out_dtype,
            (self.images, *[1] * (len(shape) - 1)),
            (*shape[1 : -len(image)], *ones),
        )
        window = {
            "stride": stride,
            "padding": tuple(zip(left, right, strict=True)),
            "dilation": dilation,
        }
        arguments = {
            "x": x,
            "w": w,
            "groups": self.groups,
            "out": out,
            **window,
            **around.arguments,
        }
        arguments["bias"] = arguments.pop("c", None)
        return Trial(arguments, [expected], k, around.exact)

    def _convolve(self, x: Array, w: Array) -> Array:
        """One product for each tap. Gives (image, group, output channel, pixel)."""
        sweeps = self.sweeps
        x = x.reshape(self.images, self.groups, self.channels, *(sweep.input for sweep in sweeps))
        x = np.pad(x, [(0, 0)] * 3 + [(sweep.left, sweep.right) for sweep in sweeps])
        w = w.reshape(self.groups, self.outputs, *w.shape[1:])
        total = np.zeros((*x.shape[:2], self.outputs, math.prod(s.output for s in sweeps)), x.dtype)
        for tap in product(*(range(sweep.filter) for sweep in sweeps)):
            starts = [t * sweep.dilation for t, sweep in zip(tap, sweeps, strict=True)]
            window = (
                slice(at, at + (s.output - 1) * s.stride + 1, s.stride)
                for at, s in zip(starts, sweeps, strict=True)
            )
            whole = [slice(None)] * 3
            inputs = x[(*whole, *window)].reshape(*x.shape[:3], -1)
            total += np.ascontiguousarray(np.moveaxis(w, (0, 1, 2), (-3, -2, -1))[tap]) @ inputs
        return total
