"""Checks and converts arguments by the types that the compiler gave a kernel's parameters.

Each refusal finishes the sentence "Argument 2 of scale() is a `float`, and ...".
"""

import ctypes
import numbers
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401  (it registers its types with NumPy)
import numpy as np

from hipwright.dtypes import DTYPES
from hipwright.errors import ArgumentError, DtypeError
from hipwright.runtime.arrays import KINDS, Layout
from hipwright.runtime.structs import Address
from hipwright.runtime.view import View, dense_strides

Parameter = Mapping[str, Any]
# Kernels hold other things in these: a sign that PyTorch lacks, or the bits of small floats.
_ALSO_TAKES = {
    8: {"int8", "uint8", "bool", *(name for name, d in DTYPES.items() if d.encoding)},
    16: {"int16", "uint16", "float16", "bfloat16"},
    32: {"int32", "uint32"},
    64: {"int64", "uint64"},
}
_STAND_INS = {1: "int8", 2: "float16", 4: "int32", 8: "int64"}


class Array(NamedTuple):
    address: int
    extent: range  # the bytes that it spans, from its address
    dtype: str
    place: str
    writable: bool


def array_of(
    argument: Any, name: str, stream: int | None, strided: bool, keep: list[object]
) -> Array:
    kind, viewed = KINDS[type(argument)], _in_a_known_dtype(argument)
    addresses: list[int] = []
    signature = kind.describe(viewed, name, addresses, stream, keep)
    shape, strides, _, dtype, place = Layout.of(signature)
    view = View(Address(0), shape, strides, dtype)
    dense = view.laid_out(shape, dense_strides(shape))
    if not strided and view.size and view.byte_strides != dense.byte_strides:
        raise ArgumentError(
            f"The array in {name} is not contiguous. Pass a contiguous copy, or strided=True if "
            "the kernel is told its strides."
        )
    owner = getattr(argument, "flags", argument)
    writable = getattr(owner, "writeable", getattr(owner, "writable", True))
    real_dtype = dtype.name if viewed is argument else _dtype_name(argument)
    return Array(addresses[0], view.extent, real_dtype, place, writable)


def _dtype_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


def _in_a_known_dtype(array: Any) -> Any:
    """The launcher reads only the dtypes of matrices, so others pass as one of their size."""
    library = np if isinstance(array, np.ndarray) else sys.modules.get("torch")
    if library is None or (library is not np and not isinstance(array, library.Tensor)):
        return array
    if _dtype_name(array) in DTYPES or getattr(array.dtype, "hasobject", False):
        return array
    if library is np and array.itemsize not in _STAND_INS:  # structs
        return array[..., None].view(np.int8)
    return array.view(getattr(library, _STAND_INS.get(array.itemsize, "int8")))


def check_pointer(parameter: Parameter, argument: object, array: Array | None) -> None:
    if array is None:
        if argument is not None:
            raise ArgumentError(f"{_shown(argument)} is not an array. Pass one, or None for null.")
        return
    wanted = parameter["dtype"]
    bits = wanted.removeprefix("u").removeprefix("int") if wanted else ""
    if wanted and array.dtype not in (_ALSO_TAKES[int(bits)] if bits.isdigit() else {wanted}):
        raise DtypeError(f"the array is {array.dtype}. Convert it to {wanted}.")
    if parameter["written"] and not array.writable:
        raise ArgumentError("the array is read-only. Pass a copy, or make the pointer const.")


def packed_value(parameter: Parameter, argument: Any) -> bytes:
    size = parameter["size"]
    if parameter["dtype"] is None:
        is_struct = isinstance(argument, bytes | bytearray | ctypes.Structure | np.void)
        if not is_struct or len(data := bytes(memoryview(argument))) != size:
            raise ArgumentError(f"it takes {size} bytes. Pass a ctypes.Structure of that size.")
        return data
    dtype = np.dtype(parameter["dtype"])
    count = size // dtype.itemsize
    if count == 1:
        return _packed_number(dtype, argument)
    if not isinstance(argument, tuple | list) or len(argument) != count:
        raise ArgumentError(f"{_shown(argument)} is not {count} numbers. Pass a tuple of them.")
    return b"".join(_packed_number(dtype, number) for number in argument)


def _packed_number(dtype: np.dtype[Any], number: Any) -> bytes:
    if isinstance(number, np.generic):
        number = number.item()
    if dtype.kind not in "biu":
        if not isinstance(number, numbers.Real):
            raise DtypeError(f"{_shown(number)} is not a number. Pass a float.")
        try:
            with np.errstate(over="raise"):
                return np.array(float(number)).astype(dtype).tobytes()
        except (OverflowError, FloatingPointError):
            raise ArgumentError(f"{_shown(number)} is too large for one.") from None
    if not isinstance(number, int):
        raise DtypeError(f"{_shown(number)} is not an integer. Pass an int.")
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not low <= number <= high:
        raise ArgumentError(f"{_shown(number)} is outside its range, {low} to {high}.")
    return number.to_bytes(dtype.itemsize, "little", signed=low < 0)


def _shown(argument: object) -> str:
    is_short = isinstance(argument, float | None) or (
        isinstance(argument, int) and abs(argument) < 1e30
    )
    return repr(argument) if is_short else f"this {type(argument).__name__}"
