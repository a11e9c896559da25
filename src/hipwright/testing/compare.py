"""Tolerances, and the report of a comparison."""

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from hipwright import dtypes
from hipwright.errors import ValidationError
from hipwright.runtime.arrays import numpy_dtype

_FP32_STEP = 2.0**-23
_EIGHT_BIT_SUM_ERROR = 2.0**-11  # matrix cores keep fewer bits of a sum of 8-bit products


class Tolerance(NamedTuple):
    rtol: float
    atol: float


class Report(NamedTuple):
    wrong: int
    total: int
    zeros: int  # elements that are zero in both
    max_error: float
    max_error_at: tuple[int, ...]
    tolerance: Tolerance

    @property
    def passed(self) -> bool:
        """Two all-zero tensors prove nothing, so they do not pass."""
        return not self.wrong and self.zeros < self.total

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        if self.zeros == self.total:
            return f"all {self.total} elements are zero in both tensors, which proves nothing"
        return (
            f"{self.wrong} of {self.total} elements are wrong and {self.zeros} are zero in both; "
            f"the largest error is {self.max_error:.4g} at {self.max_error_at} "
            f"(rtol {self.tolerance.rtol:.3g}, atol {self.tolerance.atol:.3g})"
        )


def _dtype(given: Any) -> dtypes.Dtype:
    return dtypes.resolve(dtypes.canonical_name(given), "ocp")


def default_tolerance(
    dtype: Any, accumulations: int = 1, largest: float = 1.0, inputs: Any = None
) -> Tolerance:
    """One rounding to nearest of `dtype`, after an fp32 sum whose results reach `largest`."""
    output = _dtype(dtype)
    if output.mantissa_bits is None:
        return Tolerance(0.0, 0.0)
    summing = _FP32_STEP * (16 + accumulations / 8)
    if inputs is not None and _dtype(inputs).encoding:
        summing += _EIGHT_BIT_SUM_ERROR
    tiniest = float(ml_dtypes.finfo(numpy_dtype(output)).smallest_subnormal)
    return Tolerance(2.0 ** -(output.mantissa_bits + 1), summing * largest + tiniest / 2)


def _numbers(array: Any) -> Any:
    if hasattr(array, "detach"):
        array = array.detach().cpu().double()
    array = np.asarray(array)
    return (
        array
        if array.dtype.itemsize >= 4 and array.dtype.kind == "f"
        else array.astype(np.float32 if array.dtype.itemsize < 4 else np.float64)
    )


def compare(
    actual: Any,
    expected: Any,
    *,
    accumulations: int = 1,
    inputs: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Report:
    """An element is wrong if |actual - expected| > atol + rtol * |expected|, or either is NaN.

    The default tolerances suit an `expected` that has not been rounded to `actual`'s dtype.
    `accumulations` is the length of each sum, and `inputs` the dtype of what was multiplied.
    """
    ours, theirs = _numbers(actual), _numbers(expected)
    if ours.shape != theirs.shape:
        raise ValidationError(
            f"The result has the shape {ours.shape}, and its reference {theirs.shape}."
        )
    size = np.where(np.isfinite(theirs), np.abs(theirs), 0)
    if rtol is None or atol is None:
        name = str(getattr(actual, "dtype", ours.dtype)).removeprefix("torch.")
        # Whatever a wider result holds was summed in fp32 or int32.
        dtype = {"float64": "fp32", "int64": "int32"}.get(name, name)
        default = default_tolerance(dtype, accumulations, float(size.max(initial=0)), inputs)
        rtol, atol = default.rtol if rtol is None else rtol, default.atol if atol is None else atol
    with np.errstate(invalid="ignore", over="ignore"):
        error = np.where(ours == theirs, 0, np.abs(ours - theirs))
    worst = np.unravel_index(np.argmax(error), error.shape) if error.size else ()
    return Report(
        wrong=int(np.count_nonzero(~(error <= atol + rtol * size))),
        total=error.size,
        zeros=int(np.count_nonzero((ours == 0) & (theirs == 0))),
        max_error=float(error[worst]) if error.size else 0.0,
        max_error_at=tuple(map(int, worst)),
        tolerance=Tolerance(rtol, atol),
    )


def assert_close(actual: Any, expected: Any, **settings: Any) -> Report:
    """As `compare`, but raises ValidationError unless it passes."""
    report = compare(actual, expected, **settings)
    if not report:
        raise ValidationError(f"The result differs from its reference: {report}.")
    return report
