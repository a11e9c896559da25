"""The installed kernels that one device can run, and what to say when one is missing."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from hipwright.errors import NoKernelError
from hipwright.runtime.device import Device
from hipwright.runtime.index import (
    Kernel,
    Pack,
    installed_packs,
    pack_folders,
    pack_name,
    read_pack,
)
from hipwright.targets import TARGETS, TargetId, why_not

# The packages whose packs serve the built-in families. `load` adds to them.
PROVIDERS = ["hipwright"]


def packs_for(device: Device, packages: Iterable[str]) -> list[Pack]:
    """Packs for gfx90a:xnack- and for plain gfx90a both count. The closer fit comes first."""
    prefix = pack_name(TargetId(device.target_id.name), device.simulated)
    folders = (
        folder
        for package in packages
        for name, folder in pack_folders(package).items()
        if name.startswith(prefix)
    )
    packs = [pack for pack in map(read_pack, folders) if pack.target.runs_on(device.target_id)]
    return sorted(packs, key=lambda pack: -len(pack.target.features))


class Library:
    def __init__(self, device: Device) -> None:
        self.device, self.packs = device, packs_for(device, PROVIDERS)
        self.kernels: dict[str, Kernel] = {}
        self.pack_of: dict[str, Pack] = {}
        for pack in self.packs:
            for kernel in pack.kernels:
                if not kernel.is_own and kernel.id not in self.kernels:
                    self.kernels[kernel.id], self.pack_of[kernel.id] = kernel, pack

    def of_family(self, family: str) -> list[Kernel]:
        return [kernel for kernel in self.kernels.values() if kernel.family == family]

    def fusions(self, family: str) -> dict[str, Any]:
        return {
            name: fusion
            for pack in self.packs[::-1]
            for name, fusion in pack.fusions.get(family, {}).items()
        }

    def missing(self, family: str, kind: str) -> NoKernelError:
        """The error for a call that no installed kernel has the dtype for."""
        device, name = self.device, self.device.target_id.name
        start = f"There is no {kind} {family} kernel for {device}"
        if name not in TARGETS:
            return NoKernelError(f"{start}: hipwright does not support {name}. Use another device.")
        if reason := why_not(TARGETS[name], kind):
            return NoKernelError(f"{start}: {reason}. Use another dtype or another device.")
        installed = ", ".join(pack.label for pack in installed_packs())
        here = sorted({f"{k.dtype} {k.family}" for k in self.kernels.values() if k.dtype})
        kinds = dict.fromkeys([*(k.dtype for k in self.kernels.values() if k.dtype), kind])
        return NoKernelError(
            f"{start}. Installed: {installed or 'no kernels'}"
            + (f"; for this device: {', '.join(here)}" if here else "")
            + ". To add it, run this in hipwright's checkout, then the command that it prints: "
            f"hipwright build recipes/default.toml --targets {name} --dtypes {','.join(kinds)}"
        )


@cache
def library_of(device: Device) -> Library:
    return Library(device)
