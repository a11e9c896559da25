"""AMD GPUs, through the HIP runtime that the process already uses."""

import ctypes
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import byref, c_char_p, c_int, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from hipwright.errors import ArgumentError, DeviceError
from hipwright.runtime import probe
from hipwright.runtime.device import Geometry
from hipwright.runtime.gpu import Answer, Driver, Gpu
from hipwright.runtime.index import Kernel, Pack
from hipwright.runtime.structs import round_up
from hipwright.targets import TargetId

_LIBRARY = "libamdhip64.so"
_RENAMED = {
    "CtxSynchronize": "DeviceSynchronize",
    "MemAllocAsync": "MallocAsync",
    "MemFreeAsync": "FreeAsync",
    "StreamCreate": "StreamCreateWithFlags",
    "EventCreate": "EventCreateWithFlags",
}
_NO_DEVICE = 100
_LARGE_PAGE = 2 << 20
_COMPUTE_UNITS = 63
_BUFFER, _SIZE, _END = 1, 2, 3
_PROPERTIES_BYTES, _ARCHITECTURE_AT = 1472, 1160  # in hipDeviceProp_tR0600
_FIRST_WITH_VERSION_6 = (6, 3)


class HipDriver(Driver):
    def error_name(self, status: int) -> str:
        self["GetLastError"]()  # or PyTorch would find it, and blame its own next kernel
        self["GetErrorName"].restype = c_char_p
        return str(self["GetErrorName"](status).decode())

    @property
    def version(self) -> tuple[int, int]:
        number = self.get("RuntimeGetVersion", c_int)
        return number // 10_000_000, number // 100_000 % 100


def _candidates() -> Iterator[str]:
    """A second copy of the runtime would not know the first one's streams or memory."""
    yield from re.findall(
        rf"/.*/{re.escape(_LIBRARY)}\S*", os.fsdecode(Path("/proc/self/maps").read_bytes())
    )[:1]
    # PyTorch, if it is imported later, will load the copy that it came with.
    for package in ("torch", "_rocm_sdk_core"):
        spec = find_spec(package)
        for folder in spec.submodule_search_locations or () if spec else ():
            yield from map(str, sorted(Path(folder).glob(f"lib/{_LIBRARY}*")))
    if rocm := os.environ.get("ROCM_PATH"):
        yield f"{rocm}/lib/{_LIBRARY}"
    yield from (f"{_LIBRARY}.7", f"{_LIBRARY}.6", _LIBRARY, f"/opt/rocm/lib/{_LIBRARY}")


@cache
def hip_driver() -> HipDriver | None:
    for candidate in _candidates():
        with suppress(OSError):
            return HipDriver(ctypes.CDLL(candidate), "hip", _RENAMED)
    return None


@cache
def hip_devices() -> list["HipDevice"]:
    driver = hip_driver()
    if driver is None or (status := driver["Init"](0)) == _NO_DEVICE:
        return []
    if status:
        raise driver.failure("Init", status)
    if driver.version < (6, 0):
        raise DeviceError(
            f"HIP {'.'.join(map(str, driver.version))} is too old. Install ROCm 6.0 or later."
        )
    return [HipDevice(driver, ordinal) for ordinal in range(driver.get("GetDeviceCount", c_int))]


class HipDevice(Gpu):
    driver: HipDriver

    def __init__(self, driver: HipDriver, ordinal: int) -> None:
        super().__init__(driver, ordinal)
        self.name = f"hip:{ordinal}"
        self._get_device, self._found = driver["GetDevice"], Answer(c_int)
        properties = ctypes.create_string_buffer(_PROPERTIES_BYTES)
        driver.call("GetDevicePropertiesR0600", properties, ordinal)
        self.target_id = TargetId.of(properties.raw[_ARCHITECTURE_AT:].partition(b"\0")[0].decode())
        self.compute_units = driver.get("DeviceGetAttribute", c_int, _COMPUTE_UNITS, ordinal)
        bus = ctypes.create_string_buffer(32)
        driver.call("DeviceGetPCIBusId", bus, len(bus), ordinal)
        here = (
            gpu
            for gpu in probe.amd_gpus()
            if bus.value.decode().lower().startswith(gpu.pci_address)
        )
        self.physical_target = next((gpu.target for gpu in here), self.target_id.name)
        if self.physical_target != self.target_id.name:
            self.product += f", really a {self.physical_target}"

    def is_current(self) -> bool:
        found = self._found.cell
        if status := self._get_device(found):
            raise self.driver.failure("GetDevice", status)
        return found[0] == self.ordinal  # type: ignore[no-any-return]

    @contextmanager
    def current(self) -> Iterator[None]:
        outer = c_int()
        self.driver.call("GetDevice", byref(outer))
        self.driver.call("SetDevice", self.ordinal)
        try:
            yield
        finally:
            self.driver.call("SetDevice", outer)

    @contextmanager
    def fenced_memory(self, size: int) -> Iterator[range]:
        """Whole large pages of its own. HIP's calls that would fence them off are still in beta."""
        size = round_up(max(size, 1), _LARGE_PAGE)
        start = self.driver.get("Malloc", c_void_p, ctypes.c_size_t(size))
        try:
            yield range(start, start + size)
        finally:
            self.driver["Free"](c_void_p(start))

    def _load(self, pack: Pack, kernel: Kernel, code: bytes) -> int:
        probe.effective_target(self.physical_target)
        if (
            pack.build.get("code_object_version") == 6
            and self.driver.version < _FIRST_WITH_VERSION_6
        ):
            raise DeviceError(
                f"{kernel.id} has code object version 6, which needs HIP 6.3, and this is HIP "
                f"{'.'.join(map(str, self.driver.version))}. Rebuild it with "
                "code_object_version = 5."
            )
        return super()._load(pack, kernel, code)

    def launcher(
        self,
        function: int,
        kernel: Kernel,
        geometry: Geometry,
        arguments: "ctypes.Array[ctypes.c_char]",
    ) -> Callable[[int], None]:
        if any(g * b >= 2**32 for g, b in zip(geometry.grid, geometry.block, strict=True)):
            raise ArgumentError(
                "HIP launches fewer than 2^32 threads along an axis. Split the problem."
            )
        driver, launch = self.driver, self.driver["ModuleLaunchKernel"]
        leading = (c_void_p(function), *geometry.grid, *geometry.block, geometry.dynamic_lds_bytes)
        # All arguments go as one buffer. The last word is its size, which HIP takes by address.
        block = (c_void_p * 6)(
            _BUFFER, ctypes.addressof(arguments), _SIZE, None, _END, len(arguments)
        )
        block[3] = ctypes.addressof(block) + 5 * ctypes.sizeof(c_void_p)

        handle = c_void_p()
        parameters = (*leading, handle, None, block)

        def run(stream: int) -> None:
            handle.value = stream
            if status := launch(*parameters):
                raise driver.failure("ModuleLaunchKernel", status)

        return run
