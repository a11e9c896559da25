"""The kinds of array that calls take: NumPy's, PyTorch's, and any other with DLPack."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from hipwright import dtypes
from hipwright.dtypes import Dtype
from hipwright.errors import ArgumentError, DtypeError
from hipwright.runtime.view import ALIGNMENT, View

HOST = "the host"
# Shape, strides in elements, dtype, bytes past alignment, and place: HOST or a device's name.
Layout = tuple[tuple[int, ...], tuple[int, ...], Dtype, int, str]


@dataclass(frozen=True, slots=True)
class RawArray:
    """Memory that somebody else owns, described by hand. Calls take it as they take DLPack."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    dtype: Dtype
    device: str = HOST
    writable: bool = True


def dtype_named(name: str, what: str) -> Dtype:
    if name not in dtypes.DTYPES:
        raise DtypeError(
            f"{what} is {name}, which no kernel takes. Convert it: operands to float16 or "
            "bfloat16, scales and addends to float32, offsets to int32."
        )
    return dtypes.DTYPES[name]


def numpy_dtype(dtype: Dtype) -> np.dtype[Any]:
    if not hasattr(np, dtype.name):
        import ml_dtypes  # noqa: F401  (it registers its types with NumPy)
    return np.dtype(dtype.name)


def host_array(
    address: int, shape: tuple[int, ...], strides: tuple[int, ...], size: int
) -> np.ndarray[Any, Any]:
    """NumPy's view of memory, as unsigned integers of the elements' size."""

    class Interface:
        __array_interface__ = {  # noqa: RUF012
            "version": 3,
            "data": (address or ALIGNMENT, False),
            "shape": tuple(shape),
            "strides": tuple(stride * size for stride in strides),
            "typestr": f"<u{size}",
        }

    return np.asarray(Interface())


class Kind:
    """How to read one kind of array, and how to make more of it."""

    def describe(
        self, array: Any, name: str, stream: int | None, keep: list[object]
    ) -> tuple[int, Layout]:
        """Its address and layout. Whatever must outlive the call goes into `keep`."""
        if isinstance(array, RawArray):
            raw = array
        else:
            from hipwright.runtime.dlpack import from_dlpack

            raw = from_dlpack(array, name, stream, keep)
        if name.startswith("out") and not raw.writable:
            raise ArgumentError(f"{name} is read-only. Pass an array that can be written.")
        return raw.address, (raw.shape, raw.strides, raw.dtype, raw.address % ALIGNMENT, raw.device)

    def empty(self, view: View, like: Any) -> tuple[Any, int]:
        """A new array beside `like`, and its address."""
        raise ArgumentError(
            f"hipwright cannot allocate a {type(like).__module__}.{type(like).__name__}. Pass out=."
        )

    def memory_of(self, array: Any) -> object:
        """What to hold so that the array's present memory stays allocated."""
        return array

    def current_stream(self, like: Any) -> int:
        return 0

    def workspace(self, size: int, like: Any) -> tuple[Any, int] | None:
        """Device memory from the array library's own allocator, if it has one."""
        return None

    def written(self, array: Any) -> None:
        """Tells the array library that a caller's array has changed."""


class _Numpy(Kind):
    def __init__(self) -> None:
        self._dtypes: dict[np.dtype[Any], Dtype] = {}

    def describe(
        self, array: Any, name: str, stream: int | None, keep: list[object]
    ) -> tuple[int, Layout]:
        dtype = self._dtypes.get(array.dtype)
        if dtype is None:
            dtype = self._dtypes[array.dtype] = dtype_named(str(array.dtype), name)
        address, size = array.ctypes.data, dtype.size
        if not array.flags.aligned:
            raise ArgumentError(
                f"The elements of {name} are not aligned to their size. Pass a copy."
            )
        if not array.flags.writeable and name.startswith("out"):
            raise ArgumentError(f"{name} is read-only. Pass an array that can be written.")
        strides = tuple([stride // size for stride in array.strides])
        return address, (array.shape, strides, dtype, address % ALIGNMENT, HOST)

    def empty(self, view: View, like: Any) -> tuple[Any, int]:
        order = sorted(range(len(view.shape)), key=lambda axis: -view.strides[axis])
        dense = np.empty([view.shape[axis] for axis in order], numpy_dtype(view.dtype))
        return dense.transpose(np.argsort(order).tolist()), dense.ctypes.data


class _Kinds(dict[type, Kind]):
    def __missing__(self, cls: type) -> Kind:
        torch = sys.modules.get("torch")
        if torch and issubclass(cls, torch.Tensor):
            from hipwright.runtime.torch_arrays import TorchKind

            kind: Kind = TorchKind()
        elif issubclass(cls, np.ndarray) and not hasattr(cls, "mask"):
            kind = _Numpy()
        elif cls is RawArray or (hasattr(cls, "__dlpack__") and not hasattr(cls, "mask")):
            kind = Kind()
        else:
            raise ArgumentError(
                f"Got a {cls.__name__} where an array belongs. Pass a NumPy array, a PyTorch "
                "tensor or another DLPack array."
            )
        self[cls] = kind
        return kind


KINDS = _Kinds()


def is_array(value: object) -> bool:
    """NumPy's scalars are numbers, though its newer releases give them DLPack."""
    has_dlpack = hasattr(value, "__dlpack__") and not isinstance(value, np.generic)
    return has_dlpack or isinstance(value, RawArray)
