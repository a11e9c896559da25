"""A problem with data: the arguments of one call, and what it should give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import ml_dtypes
import numpy as np

from hipwright.dtypes import FP32, INT8, Dtype
from hipwright.families.shared.epilogue import default_output
from hipwright.fusion.definition import Fusion, stock_fusion
from hipwright.fusion.expression import names_in
from hipwright.fusion.reference import evaluate
from hipwright.runtime.arrays import numpy_dtype
from hipwright.runtime.structs import Address
from hipwright.runtime.view import View, dense_strides

Array = np.ndarray[Any, Any]
GAP = 0xFF  # between an array's elements: a NaN in most types
_SCALARS = {"low": -20.0, "high": 30.0, "eps": 0.25}


class Trial(NamedTuple):
    arguments: dict[str, Any]  # of the family's call, with `out`
    expected: list[Array]  # not yet rounded
    accumulations: int
    exact: bool


class Data:
    """Makes seeded arrays. Small integers keep every sum exact, so results compare bit for bit."""

    def __init__(self, a: Dtype, b: Dtype, integers: bool, seed: int) -> None:
        self.a, self.b, self.integers = a, b, integers or a == INT8
        self.random = np.random.default_rng(seed)

    def blank(
        self, shape: Sequence[int], dtype: Dtype, strides: Sequence[int] | None = None
    ) -> Array:
        view = View(Address(0), tuple(shape), tuple(strides or dense_strides(shape)), dtype)
        memory = np.full(view.extent.stop, GAP, np.uint8)
        return np.ndarray(
            shape, numpy_dtype(dtype), memory, 0, [s * dtype.size for s in view.strides]
        )

    def array(
        self, shape: Sequence[int], dtype: Dtype, strides: Sequence[int] | None = None, k: int = 1
    ) -> Array:
        """`k` is the length of the sums that it goes into."""
        if self.integers:
            top = 3 if dtype.encoding or k > 4096 else 8
            palette = np.resize(np.arange(-top, top + 1), 255 // (2 * top + 1) * (2 * top + 1))
        else:
            palette = self.random.standard_normal(255) * max(k, 1) ** -0.25
        array = self.blank(shape, dtype, strides)
        # Drawn in memory order, which is many times faster for transposed arrays.
        stored = array.transpose(np.argsort(array.strides)[::-1])
        stored[...] = palette.astype(array.dtype)[
            self.random.integers(len(palette), size=stored.shape, dtype=np.uint8)
        ]
        return array

    def wide(self, array: Array) -> Array:
        return array.astype(np.float32 if self.integers else np.float64)


def saturated(values: Array, dtype: Dtype) -> Any:
    """Clamped to the range of a one-byte type, as kernels do before they round."""
    if dtype == INT8:
        return np.rint(np.clip(values, -128, 127))
    largest = float(ml_dtypes.finfo(numpy_dtype(dtype)).max) if dtype.encoding else np.inf
    return np.clip(values, -largest, largest) if dtype.encoding else values


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What every family's problems have: the arithmetic around the product."""

    family: ClassVar[str]
    alpha: float = 1.0
    beta: float | None = None  # None for no C at all
    scales: bool = False
    fusion: str | Fusion | None = None
    out_kind: str | None = None

    @property
    def flops(self) -> int:
        raise NotImplementedError

    def trial(self, data: Data, out_dtype: Dtype) -> Trial:
        raise NotImplementedError

    def default_output(self, operand: Dtype) -> Dtype:
        plain = self.alpha in (0, 1) and not self.beta and not self.scales and not self.fusion
        return default_output(operand, plain)

    def __str__(self) -> str:
        words = [
            f"{key}={getattr(self, key)}"
            for key in ("alpha", "beta", "out_kind")
            if getattr(self, key) != getattr(Problem, key)
        ]
        fusion = self.fusion if isinstance(self.fusion, str) else "custom"
        return "".join(
            f" {word}" for word in words + ["scaled"] * self.scales + [fusion] * bool(self.fusion)
        )


class Arithmetic:
    """Makes the operands of a problem's arithmetic, and applies it to a reference product."""

    def __init__(self, problem: Problem, data: Data) -> None:
        self.problem, self.data = problem, data
        named = problem.fusion
        self.fusion = stock_fusion(named) if isinstance(named, str) else named or Fusion()
        self.operands: dict[str, Any] = {
            name: _SCALARS.get(name, 0.5) for name in self.fusion.scalars
        }
        self.arguments: dict[str, Any] = {
            "alpha": problem.alpha,
            "fusion": named,
            "operands": self.operands,
        }

    @property
    def exact(self) -> bool:
        return self.data.integers and not self.problem.fusion

    def _fuse(
        self, which: str, own: dict[str, Array], shape: Sequence[int], per_channel: Sequence[int]
    ) -> Array:
        tree = self.fusion.trees[which]
        for name in dict.fromkeys(names_in(tree)):
            if name in self.fusion.tensors:
                whole = name in ("gate", "d") or which != "out"
                dtype = self.data.a if whole and self.data.a.size == 2 else FP32
                operand = self.data.array(shape if whole else per_channel, dtype)
                self.operands[name] = np.abs(operand) if name == "variance" else operand
        return np.asarray(evaluate(tree, self.operands | own))

    def input(self, which: str, array: Array, dtype: Dtype) -> Array:
        """An operand as it goes into the product."""
        if self.fusion.trees[which] != which:
            array = (
                saturated(self._fuse(which, {which: array}, array.shape, ()), dtype)
                .astype(np.float32)
                .astype(array.dtype)
            )
        return self.data.wide(array)

    def output(
        self,
        product: Callable[[], Array],
        out: Array,
        out_dtype: Dtype,
        row: Sequence[int],
        channel: Sequence[int],
    ) -> Array:
        """`row` and `channel` are the shapes of operands that vary along only those."""
        problem, data = self.problem, self.data
        result = product() * problem.alpha if problem.alpha else np.zeros(out.shape, np.float32)
        if problem.scales:
            for name, shape in (("scale_a", row), ("scale_b", channel)):
                self.arguments[name] = np.exp2(data.random.integers(-2, 2, shape)).astype(
                    np.float32
                )
                result = result * self.arguments[name]
        if problem.beta is not None:
            strides = [stride // out.itemsize for stride in out.strides]
            # With beta = 0 it stays full of NaNs, which must not reach the result.
            c = (data.array if problem.beta else data.blank)(out.shape, out_dtype, strides)
            self.arguments |= {"c": c, "beta": problem.beta}
            result = result + problem.beta * data.wide(c) if problem.beta else result
        if self.fusion.trees["out"] != "acc":
            result = self._fuse("out", {"acc": result}, out.shape, channel)
        return np.asarray(saturated(result, out_dtype))
