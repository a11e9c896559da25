"""doctor"""

import os
import platform
from collections.abc import Callable, Iterator

import hipwright
from hipwright.errors import Error


def _toolchain() -> Iterator[str]:
    try:
        from hipwright.build.toolchain import find_toolchain
        from hipwright.recipe.model import CompileSettings
    except ModuleNotFoundError:
        yield "not installed; only building needs it (in the checkout: pip install '.[build]')"
        return
    toolchain = find_toolchain(CompileSettings())
    yield f"{toolchain.version}: {' '.join(toolchain.clang)}"
    yield f"ptxas: {toolchain.ptxas}"


def _runtimes() -> Iterator[str]:
    from hipwright.runtime.cuda import cuda_driver
    from hipwright.runtime.hip import hip_driver

    for name, driver in (("HIP", hip_driver()), ("CUDA", cuda_driver())):
        found = driver and f"{'.'.join(map(str, driver.version))}, from {driver.library._name}"
        yield f"{name}: {found or 'not found'}"


def _devices() -> Iterator[str]:
    from hipwright.runtime import probe
    from hipwright.runtime.devices import devices
    from hipwright.runtime.library import library_of

    for gpu in probe.amd_gpus():
        effective = probe.effective_target(gpu.target)
        posing = f", run as {effective} by {probe.OVERRIDE}={os.environ.get(probe.OVERRIDE)}"
        yield f"hardware at {gpu.pci_address}: {gpu.target}{posing * (effective != gpu.target)}"
    for device in devices():
        library = library_of(device)
        count = (
            f"{len(library.kernels)} kernels"
            if library.kernels
            else library.missing("gemm", "fp16")
        )
        yield f"{device!r}, {device.compute_units} compute units: {count}"


def _kernels() -> Iterator[str]:
    from hipwright.runtime.index import installed_packs

    for pack in installed_packs():
        families = ", ".join(dict.fromkeys(k.family for k in pack.kernels if k.dtype))
        kinds = ", ".join(dict.fromkeys(k.dtype for k in pack.kernels if k.dtype))
        yield f"{pack.label}: {families} in {kinds}, at {pack.folder}"


def doctor() -> None:
    """Report the toolchain, the GPU runtimes, the devices and the installed kernels."""
    print(
        f"hipwright {hipwright.__version__} on Python {platform.python_version()}, "
        f"{platform.machine()}"
    )
    sections: dict[str, Callable[[], Iterator[str]]] = {
        "Toolchain": _toolchain,
        "Runtimes": _runtimes,
        "Devices": _devices,
        "Installed kernels": _kernels,
    }
    for title, section in sections.items():
        lines: list[str] = []
        try:
            lines.extend(section())
        except Error as error:
            lines.append(str(error))
        print(f"\n{title}", *(lines or ["none"]), sep="\n  ")
