"""The kinds of array that calls take: NumPy's, PyTorch's, and any other with DLPack."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hipwright import dtypes
from hipwright.dtypes import Dtype
from hipwright.errors import ArgumentError, DtypeError
from hipwright.runtime.view import ALIGNMENT, View

HOST = "the host"
# All of an array but its address, in the form that is quickest to get and to hash: its name, kind,
# shape, strides in elements and bytes past alignment, then its dtype and place in the kind's terms.
Signature = tuple[str, "Kind", tuple[int, ...], tuple[int, ...], int, Any, Any]
# Makes an array beside the one that it is given, and appends its address to the list.
Allocator = Callable[[Any, list[int]], Any]


class Layout(NamedTuple):
    """A signature, read."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    aligned: bool
    dtype: Dtype
    place: str  # HOST or a device's name

    @classmethod
    def of(cls, signature: Signature) -> "Layout":
        name, kind, shape, strides, misalignment, dtype, place = signature
        return cls(
            tuple(shape), strides, not misalignment, kind.dtype(dtype, name), kind.place(place)
        )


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


def default_stream() -> int:
    return 0


class Kind:
    """How to read one kind of array, and how to make more of it."""

    def describe(
        self, array: Any, name: str, addresses: list[int], stream: int | None, keep: list[object]
    ) -> Signature:
        """Appends its address. Whatever must outlive the call goes into `keep`."""
        if isinstance(array, RawArray):
            raw = array
        else:
            from hipwright.runtime.dlpack import from_dlpack

            raw = from_dlpack(array, name, stream, keep)
        if name.startswith("out") and not raw.writable:
            raise ArgumentError(f"{name} is read-only. Pass an array that can be written.")
        addresses.append(raw.address)
        return name, self, raw.shape, raw.strides, raw.address % ALIGNMENT, raw.dtype, raw.device

    def dtype(self, described: Any, name: str) -> Dtype:
        dtype: Dtype = described
        return dtype

    def place(self, described: Any) -> str:
        return str(described)

    def allocator(self, view: View, like: Any) -> Allocator:
        """For arrays with the signature of `like`, as are the two methods below."""
        raise ArgumentError(
            f"hipwright cannot allocate a {type(like).__module__}.{type(like).__name__}. Pass out=."
        )

    def workspace_allocator(self, size: int, like: Any) -> Allocator | None:
        """The array library's own allocator of device memory, if it has one."""
        return None

    def stream_finder(self, like: Any) -> Callable[[], int]:
        """A function that gives the library's current stream."""
        return default_stream

    def memory_of(self, array: Any) -> object:
        """What to hold so that the array's present memory stays allocated."""
        return array

    def written(self, array: Any) -> None:
        """Tells the array library that a caller's array has changed."""


class _Numpy(Kind):
    def __init__(self) -> None:
        self._dtypes: dict[np.dtype[Any], Dtype] = {}

    def describe(
        self, array: Any, name: str, addresses: list[int], stream: int | None, keep: list[object]
    ) -> Signature:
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
        addresses.append(address)
        return name, self, array.shape, strides, address % ALIGNMENT, dtype, HOST

    def allocator(self, view: View, like: Any) -> Allocator:
        order = sorted(range(len(view.shape)), key=lambda axis: -view.strides[axis])
        stored, axes = [view.shape[axis] for axis in order], np.argsort(order).tolist()
        dtype = numpy_dtype(view.dtype)

        def allocate(like: Any, addresses: list[int]) -> Any:
            dense = np.empty(stored, dtype)
            addresses.append(dense.ctypes.data)
            return dense.transpose(axes)

        return allocate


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


def describe(
    arrays: dict[str, Any], addresses: list[int], stream: int | None, keep: list[object]
) -> list[Signature]:
    """As `Kind.describe`, for each of them."""
    signatures = []
    for name, array in arrays.items():
        signatures.append(KINDS[type(array)].describe(array, name, addresses, stream, keep))
    return signatures


def is_array(value: object) -> bool:
    """NumPy's scalars are numbers, though its newer releases give them DLPack."""
    has_dlpack = hasattr(value, "__dlpack__") and not isinstance(value, np.generic)
    return has_dlpack or isinstance(value, RawArray)
