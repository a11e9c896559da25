"""Finds this machine's GPUs from the kernel driver's files, with no GPU runtime."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from hipwright.errors import DeviceError
from hipwright.targets import TARGETS

TOPOLOGY = Path("/sys/class/kfd/kfd/topology/nodes")
NVIDIA_CONTROL = Path("/dev/nvidiactl")
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


class AmdGpu(NamedTuple):
    target: str
    pci_address: str


def amd_gpus() -> list[AmdGpu]:
    """The hardware itself, whatever the environment says."""
    gpus = []
    for node in sorted(TOPOLOGY.glob("[0-9]*"), key=lambda path: int(path.name)):
        try:
            text = (node / "properties").read_text()
        except PermissionError:  # a GPU that this container was not given
            continue
        facts = {key: int(value) for key, value in re.findall(r"(\w+) (\d+)", text)}
        if version := facts.get("gfx_target_version"):
            bus, slot = divmod(facts.get("location_id", 0), 256)
            address = f"{facts.get('domain', 0):04x}:{bus:02x}:{slot >> 3:02x}"
            gpus.append(
                AmdGpu(_name(version // 10000, version // 100 % 100, version % 100), address)
            )
    return gpus


def effective_target(physical: str) -> str:
    """What the runtime takes a GPU for. An override to another kind of hardware is refused."""
    text = os.environ.get(OVERRIDE, "").strip()
    if not text:
        return physical
    if not re.fullmatch(r"\d+\.\d+\.\d+", text):
        raise DeviceError(f"{OVERRIDE}={text} is not a version such as 11.0.0. Unset it.")
    claimed = _name(*map(int, text.split(".")))
    real, posed = TARGETS.get(physical), TARGETS.get(claimed)
    if real and posed and (real.family, real.instructions) != (posed.family, posed.instructions):
        raise DeviceError(
            f"{OVERRIDE}={text} makes a {physical} pose as a {claimed}, whose instructions it "
            "does not have. Unset it."
        )
    return claimed


def machine_targets() -> list[str]:
    names = [effective_target(gpu.target) for gpu in amd_gpus()]
    if NVIDIA_CONTROL.exists():
        from hipwright.runtime.cuda import cuda_devices

        names += [device.target_id.name for device in cuda_devices()]
    return list(dict.fromkeys(names))


def _name(major: int, minor: int, stepping: int) -> str:
    return f"gfx{major}{minor:x}{stepping:x}"
