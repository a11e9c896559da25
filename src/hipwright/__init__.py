"""Matrix kernels for AMD GPUs, and the tools that build, verify and ship them."""

from importlib import import_module
from typing import TYPE_CHECKING

from hipwright.errors import (
    ArgumentError,
    BuildError,
    DeviceError,
    DtypeError,
    Error,
    NoKernelError,
    RecipeError,
    ValidationError,
)

__version__ = "0.1.0"

if TYPE_CHECKING:
    from hipwright.families.conv.call import conv
    from hipwright.families.gemm.call import gemm
    from hipwright.families.grouped_gemm.call import grouped_gemm
    from hipwright.families.shared.describe import describe
    from hipwright.fp8 import convert_fp8
    from hipwright.fusion.definition import Fusion
    from hipwright.loading.package import load
    from hipwright.runtime.devices import devices

# Imported on first use: a build has no NumPy, and a program pays only for what it calls.
_MODULES = {
    "conv": "families.conv.call",
    "gemm": "families.gemm.call",
    "grouped_gemm": "families.grouped_gemm.call",
    "describe": "families.shared.describe",
    "convert_fp8": "fp8",
    "Fusion": "fusion.definition",
    "devices": "runtime.devices",
    "load": "loading.package",
}

__all__ = [
    "ArgumentError",
    "BuildError",
    "DeviceError",
    "DtypeError",
    "Error",
    "Fusion",
    "NoKernelError",
    "RecipeError",
    "ValidationError",
    "conv",
    "convert_fp8",
    "describe",
    "devices",
    "gemm",
    "grouped_gemm",
    "load",
]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'hipwright' has no attribute '{name}'")
        globals()[name] = value = getattr(import_module(f"hipwright.{_MODULES[name]}"), name)
        return value
