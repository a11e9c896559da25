"""Finds a package's kernels by name and parameters."""

from collections.abc import Mapping
from typing import Any

from hipwright.dtypes import canonical_name, kind_of
from hipwright.errors import ArgumentError, NoKernelError, suggestion
from hipwright.loading.kernel import LoadedKernel
from hipwright.runtime.call import forget_routes
from hipwright.runtime.devices import default_device
from hipwright.runtime.index import Kernel, installed_packs
from hipwright.runtime.library import PROVIDERS, library_of


def load(package: str) -> "Package":
    """The installed kernels of a package that is built with hipwright.

    If it also built some of hipwright's families, `gemm` and the others use those from now on.
    """
    if (
        not isinstance(package, str)
        or not package.replace("-", "_").replace(".", "_").isidentifier()
    ):
        raise ArgumentError(f"{package!r} is not a package's name. Give the one that pip knows.")
    kernels = [kernel for pack in installed_packs(package) for kernel in pack.kernels]
    if not kernels:
        raise NoKernelError(
            f"No kernels of {package} are installed. Install it from its source, or install its "
            f"wheel {package}-device-<target>."
        )
    if package not in PROVIDERS and not all(kernel.is_own for kernel in kernels):
        PROVIDERS.append(package)
        library_of.cache_clear()
        default_device.cache_clear()
        forget_routes()
    return Package(package, [kernel for kernel in kernels if kernel.is_own])


def _variant(kernel: Kernel) -> dict[str, Any]:
    return ({"dtype": kernel.dtype} if kernel.dtype else {}) | dict(kernel.traits["parameters"])


class Package:
    def __init__(self, name: str, kernels: list[Kernel]) -> None:
        self.name = name
        self._kernels: dict[str, list[Kernel]] = {}
        self._loaded: dict[str, LoadedKernel] = {}
        for kernel in kernels:
            self._kernels.setdefault(kernel.family, []).append(kernel)

    def __repr__(self) -> str:
        return f"<the kernels of {self.name}: {', '.join(self._kernels)}>"

    @property
    def variants(self) -> dict[str, list[dict[str, Any]]]:
        """By name, the keywords that `kernel` takes, for whichever target they are installed."""
        return {name: _distinct(kernels) for name, kernels in self._kernels.items()}

    def kernel(self, name: str, /, **parameters: Any) -> LoadedKernel:
        """`dtype` and the matrix's parameters choose it. Leave out one that has one value."""
        key = repr((name, parameters))
        if key not in self._loaded:
            self._loaded[key] = self._find(str(name), parameters)
        return self._loaded[key]

    def _find(self, name: str, wanted: dict[str, Any]) -> LoadedKernel:
        if name not in self._kernels:
            raise NoKernelError(
                f"{self.name} has no kernel '{name}'. {suggestion(name, self._kernels)}"
            )
        if (dtype := wanted.pop("dtype", None)) is not None:
            wanted = {"dtype": kind_of(canonical_name(dtype)), **wanted}
        kernels = self._kernels[name]
        keys = dict.fromkeys(key for kernel in kernels for key in _variant(kernel))
        for key, value in wanted.items():
            if key not in keys:
                known = f"It has: {', '.join(keys)}." if keys else "It has none."
                raise ArgumentError(f"{name} has no parameter '{key}'. {known}")
            built = _values(kernels, key)
            kernels = [kernel for kernel in kernels if _variant(kernel).get(key) == value]
            if not kernels:
                raise NoKernelError(
                    f"No {_label(name, wanted)} is installed. Choose {key} from {built}, or add "
                    f"{value!r} to the recipe of {self.name}."
                )
        if undecided := [key for key in keys if len(_values(kernels, key)) > 1]:
            choices = " and ".join(f"{key} from {_values(kernels, key)}" for key in undecided)
            raise ArgumentError(f"{name} is built in several ways. Choose {choices}.")
        return LoadedKernel(self.name, _label(name, _variant(kernels[0])), kernels)


def _values(kernels: list[Kernel], key: str) -> list[Any]:
    return list(dict.fromkeys(v[key] for v in map(_variant, kernels) if key in v))


def _distinct(kernels: list[Kernel]) -> list[dict[str, Any]]:
    return list({repr(variant): variant for variant in map(_variant, kernels)}.values())


def _label(name: str, variant: Mapping[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in variant.items())})"
