"""NVIDIA GPUs, through the CUDA driver."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint32, c_uint64, c_void_p
from functools import cache, cached_property
from typing import Any

from hipwright.runtime.device import Geometry
from hipwright.runtime.gpu import Answer, Driver, Gpu
from hipwright.runtime.index import Kernel
from hipwright.runtime.structs import TensorMap, round_up
from hipwright.targets import TargetId

_VERSION_2 = (
    *("MemcpyHtoDAsync", "MemcpyDtoHAsync", "CtxPushCurrent", "CtxPopCurrent"),
    *("StreamBeginCapture", "StreamDestroy", "EventDestroy"),
)
_NO_DEVICE, _STUB_LIBRARY = 100, 34
_MULTIPROCESSORS, _MAJOR, _MINOR = 16, 75, 76
_MOST_DYNAMIC_LDS = 8
_CLUSTER_SIZE, _OVERLAP_WITH_PREVIOUS = 4, 6
_UNSIGNED_OF_SIZE = {1: 0, 2: 1, 4: 2}
_SWIZZLE_128, _L2_FETCHES_128, _L2_FETCHES_256 = 3, 2, 3
_PINNED, _ON_DEVICE, _READ_WRITE = 1, 1, 3


class _Attribute(ctypes.Structure):
    _fields_ = (("id", c_uint64), ("value", c_uint * 16))


class _Configuration(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("lds_bytes", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("attribute_count", c_uint),
    )


class CudaDriver(Driver):
    def error_name(self, status: int) -> str:
        name = c_char_p()
        self["GetErrorName"](status, byref(name))
        return (name.value or b"an unknown error").decode()

    @property
    def version(self) -> tuple[int, int]:
        major, rest = divmod(self.get("DriverGetVersion", c_int), 1000)
        return major, rest // 10


@cache
def cuda_driver() -> CudaDriver | None:
    try:
        return CudaDriver(
            ctypes.CDLL("libcuda.so.1"), "cu", {name: f"{name}_v2" for name in _VERSION_2}
        )
    except OSError:
        return None


@cache
def cuda_devices() -> list["CudaDevice"]:
    driver = cuda_driver()
    if driver is None or (status := driver["Init"](0)) in (_NO_DEVICE, _STUB_LIBRARY):
        return []
    if status:
        raise driver.failure("Init", status)
    return [CudaDevice(driver, ordinal) for ordinal in range(driver.get("DeviceGetCount", c_int))]


class CudaDevice(Gpu):
    def __init__(self, driver: CudaDriver, ordinal: int) -> None:
        super().__init__(driver, ordinal)
        self.name = f"cuda:{ordinal}"
        major, minor, self.compute_units = (
            driver.get("DeviceGetAttribute", c_int, attribute, ordinal)
            for attribute in (_MAJOR, _MINOR, _MULTIPROCESSORS)
        )
        self.target_id = TargetId("sm_90a" if (major, minor) == (9, 0) else f"sm_{major}{minor}")
        self._get_context = driver["CtxGetCurrent"]
        self._found = Answer(c_uint64)
        self._most_lds: dict[int, int] = {}

    @cached_property
    def _context(self) -> int:
        return int(self.driver.get("DevicePrimaryCtxRetain", c_void_p, self.ordinal))

    def is_current(self) -> bool:
        found = self._found.cell
        self._get_context(found)
        return found[0] == self._context  # type: ignore[no-any-return]

    @contextmanager
    def current(self) -> Iterator[None]:
        self.driver.call("CtxPushCurrent", c_void_p(self._context))
        try:
            yield
        finally:
            self.driver.get("CtxPopCurrent", c_void_p)

    def launcher(
        self,
        function: int,
        kernel: Kernel,
        geometry: Geometry,
        arguments: "ctypes.Array[ctypes.c_char]",
    ) -> Callable[[int], None]:
        driver, launch, handle = self.driver, self.driver["LaunchKernelEx"], c_void_p(function)
        with self._loading:
            if geometry.dynamic_lds_bytes > self._most_lds.get(function, 0):
                driver.call(
                    "FuncSetAttribute", handle, _MOST_DYNAMIC_LDS, geometry.dynamic_lds_bytes
                )
                self._most_lds[function] = geometry.dynamic_lds_bytes
        attributes = [_Attribute(_OVERLAP_WITH_PREVIOUS, (1,))] * geometry.overlaps
        attributes += [_Attribute(_CLUSTER_SIZE, (geometry.cluster, 1, 1))] * (geometry.cluster > 1)
        configuration = _Configuration(
            geometry.grid,
            geometry.block,
            geometry.dynamic_lds_bytes,
            None,
            (_Attribute * 2)(*attributes),
            len(attributes),
        )
        offsets = kernel.arguments.get("offsets", [0])
        each = (c_void_p * len(offsets))(
            *(ctypes.addressof(arguments) + offset for offset in offsets)
        )
        pointer = byref(configuration)

        def run(stream: int) -> None:
            configuration.stream = stream
            if status := launch(pointer, handle, each, None):
                raise driver.failure("LaunchKernelEx", status)

        return run

    @contextmanager
    def fenced_memory(self, size: int) -> Iterator[range]:
        driver = self.driver
        properties = (c_int * 8)(_PINNED, 0, _ON_DEVICE, self.ordinal)
        page = driver.get("MemGetAllocationGranularity", c_size_t, properties, 0)
        size = round_up(max(size, 1), page)
        reserved, mapped, zero = c_size_t(size + 2 * page), c_size_t(size), c_size_t(0)
        with ExitStack() as undo:
            first = driver.get("MemAddressReserve", c_uint64, reserved, zero, zero, zero)
            undo.callback(driver["MemAddressFree"], c_uint64(first), reserved)
            memory = c_uint64(driver.get("MemCreate", c_uint64, mapped, properties, zero))
            undo.callback(driver["MemRelease"], memory)
            start = c_uint64(first + page)
            driver.call("MemMap", start, mapped, zero, memory, zero)
            undo.callback(driver["MemUnmap"], start, mapped)
            access = (c_int * 3)(_ON_DEVICE, self.ordinal, _READ_WRITE)
            driver.call("MemSetAccess", start, mapped, access, c_size_t(1))
            undo.callback(driver["StreamSynchronize"], c_void_p())
            yield range(start.value, start.value + size)

    def map_writer(self, description: TensorMap, at: int) -> Callable[[int], None]:
        driver, place, replace = self.driver, c_void_p(at), self.driver["TensorMapReplaceAddress"]
        encoded, pointer = False, c_void_p()

        def write(address: int) -> None:
            nonlocal encoded
            pointer.value = address
            if not encoded:
                self._encode(description, place, pointer)
            elif status := replace(place, pointer):
                raise driver.failure("TensorMapReplaceAddress", status)
            encoded = True

        return write

    def _encode(self, description: TensorMap, place: c_void_p, pointer: c_void_p) -> None:
        def array(kind: Any, *values: int) -> Any:
            return (kind * len(values))(*values)

        box: tuple[object, ...]
        if sweeps := description.sweeps:
            corners = (array(c_int, *sweeps.first), array(c_int, *sweeps.last))
            box = (*corners, *description.box, array(c_uint32, 1, *sweeps.strides, 1))
        else:
            box = (array(c_uint32, *description.box, 1), array(c_uint32, 1, 1, 1))
        self.driver.call(
            "TensorMapEncodeIm2col" if sweeps else "TensorMapEncodeTiled",
            place,
            _UNSIGNED_OF_SIZE[description.element_size],
            len(description.shape),
            pointer,
            array(c_uint64, *description.shape),
            array(c_uint64, *description.byte_strides),
            *box,
            *(0, _SWIZZLE_128, _L2_FETCHES_256 if description.read_once else _L2_FETCHES_128, 0),
        )
