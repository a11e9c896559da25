"""Reads an array through DLPack, without taking it over."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

from hipwright.errors import ArgumentError
from hipwright.runtime.arrays import HOST, RawArray, dtype_named
from hipwright.runtime.view import dense_strides

_PLATFORMS = {1: HOST, 3: HOST, 11: HOST, 2: "cuda", 13: "cuda", 10: "hip"}  # 3, 11: pinned
_SIZED_TYPES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_EIGHT_BIT = {10: "float8_e4m3fn", 11: "float8_e4m3fnuz", 12: "float8_e5m2", 13: "float8_e5m2fnuz"}
_READ_ONLY, _COPIED = 1, 2


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def from_dlpack(array: Any, name: str, stream: int | None, keep: list[object]) -> RawArray:
    """The capsule is left unconsumed in `keep`, so its own destructor releases the array."""
    platform = _PLATFORMS.get(int(array.__dlpack_device__()[0]))
    if platform is None:
        raise ArgumentError(
            f"{name} is on a device that hipwright cannot reach. Move it to the host or a GPU."
        )
    # The protocol's number for the default stream is 1 on CUDA and 0 on ROCm.
    ordering = {} if platform == HOST else {"stream": stream or int(platform == "cuda")}
    try:
        try:
            capsule = array.__dlpack__(max_version=(1, 1), **ordering)
        except TypeError:  # the protocol's way to say that it predates versions
            capsule = array.__dlpack__(**ordering)
    except BufferError as error:
        raise ArgumentError(f"{name} cannot be shared through DLPack: {error}") from None
    keep.append(capsule)

    label = _name_of(capsule)
    if label == b"dltensor_versioned":
        versioned = _Versioned.from_address(_pointer_in(capsule, label))
        tensor, flags = versioned.tensor, versioned.flags
    else:
        tensor, flags = _Tensor.from_address(_pointer_in(capsule, label)), 0
    sized = f"{_SIZED_TYPES.get(tensor.code, f'type {tensor.code} of ')}{tensor.bits}"
    dtype = dtype_named(
        _EIGHT_BIT.get(tensor.code, sized) + f"x{tensor.lanes}" * (tensor.lanes > 1), name
    )
    shape = tuple(tensor.shape[: tensor.ndim])
    return RawArray(
        (tensor.data or 0) + tensor.byte_offset,
        shape,
        tuple(tensor.strides[: tensor.ndim]) if tensor.strides else dense_strides(shape),
        dtype,
        HOST if platform == HOST else f"{platform}:{tensor.device_id}",
        writable=not flags & (_READ_ONLY | _COPIED),
    )
