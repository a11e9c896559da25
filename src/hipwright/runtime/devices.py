"""Finds devices by name, and picks one for arrays that are on the host."""

import re
from functools import cache

from hipwright.dtypes import Dtype
from hipwright.errors import ArgumentError, DeviceError, NoKernelError, RecipeError
from hipwright.runtime import probe
from hipwright.runtime.cuda import cuda_devices
from hipwright.runtime.device import Device
from hipwright.runtime.hip import hip_devices, hip_driver
from hipwright.runtime.index import installed_packs
from hipwright.runtime.library import PROVIDERS, library_of
from hipwright.runtime.simulator import Simulator
from hipwright.target_list import expand

_GPU = re.compile(r"(hip|cuda)(?::(\d{1,4}))?")
_SIMULATOR = re.compile(
    r"sim:([^,]+)((?:,(?:banks=[01]|seed=\d{1,9}|(?:cus|seconds)=[1-9]\d{0,3}))*)"
)


def gpus() -> list[Device]:
    return [*hip_devices(), *cuda_devices()]


def simulators(package: str = "hipwright") -> list[Device]:
    packages = PROVIDERS if package == "hipwright" else [package]
    packs = [pack for name in packages for pack in installed_packs(name) if pack.simulated]
    packs.sort(key=lambda pack: -pack.target.target.wave_size)  # wider waves simulate faster
    return list(dict.fromkeys(device_named(pack.label) for pack in packs))


def devices() -> list[Device]:
    """This machine's GPUs, then the installed simulators. `device=` takes one, or its `name`."""
    return gpus() + simulators()


def as_device(device: object) -> Device:
    return (
        device if isinstance(device, Device) else device_named(str(device).lower().replace(" ", ""))
    )


@cache
def device_named(name: str) -> Device:
    if gpu := _GPU.fullmatch(name):
        found = hip_devices() if gpu[1] == "hip" else cuda_devices()
        if int(gpu[2] or 0) < len(found):
            return found[int(gpu[2] or 0)]
        names = ", ".join(map(repr, devices())) or "none"
        raise DeviceError(
            f"There is no device {name}. The devices here: {names}. Run: hipwright doctor"
        )
    if simulator := _SIMULATOR.fullmatch(name):
        try:
            target, *others = expand(simulator[1])
        except RecipeError as error:
            raise ArgumentError(str(error)) from None
        if others or target.id.target.platform != "hip":
            raise ArgumentError(f"'{simulator[1]}' is not one AMD target. Try sim:gfx942.")
        settings = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", simulator[2])}
        return Simulator(name, target.id, **settings)
    raise ArgumentError(
        f"'{name}' is not a device. Write hip:0, cuda:0, sim:gfx942 or sim:gfx942,cus=4,seed=1."
    )


def devices_for_host_arrays(package: str) -> list[Device]:
    """Only a machine with no GPU gets simulators."""
    if hip_driver() is None and (unreachable := probe.amd_gpus()):
        raise DeviceError(
            f"This machine has a {unreachable[0].target} but no HIP runtime (libamdhip64). Install "
            "ROCm or PyTorch for ROCm, or ask for a simulator with device=."
        )
    candidates = gpus() or simulators(package)
    if not candidates:
        raise NoKernelError(
            f"This machine has no GPU, and no simulator of {package} is installed. "
            "Install from a recipe that has simulate = true."
        )
    return candidates


@cache
def default_device(dtype: Dtype | None) -> Device:
    """The first device with kernels for the dtype."""

    def suitability(device: Device) -> tuple[bool, bool, bool]:
        kernels = library_of(device).kernels.values()
        has_kind = any(dtype is None or kernel.dtype == dtype.kind for kernel in kernels)
        has_encoding = has_kind and (
            dtype is None or dtype.encoding in (None, device.target_id.target.fp8)
        )
        return has_encoding, has_kind, bool(kernels)

    return max(devices_for_host_arrays("hipwright"), key=suitability)
