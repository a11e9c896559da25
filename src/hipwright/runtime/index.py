"""Packs: a folder of one target's code objects with their index. Finds and reads them."""

import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from hipwright.errors import Error, NoKernelError
from hipwright.targets import TARGETS, TargetId

FORMAT = 1
INDEX = "index.json"
SIMULATOR = "simulator.so"


class Kernel(NamedTuple):
    """One record of an index."""

    id: str
    family: str
    dtype: str | None
    file: str
    symbol: str
    threads: int
    lds_bytes: int
    arguments: Mapping[str, Any]
    traits: Mapping[str, Any]
    options: list[str]
    sha256: str
    bytes: int
    registers: int
    scratch_bytes: int
    workgroups_per_cu: int

    @property
    def is_own(self) -> bool:
        """Whether it is from a package's own source, and not of a built-in family."""
        return "parameters" in self.traits


@dataclass(frozen=True, eq=False)
class Pack:
    folder: Path
    package: str
    target: TargetId
    simulated: bool
    kernels: list[Kernel]
    fusions: Mapping[str, Mapping[str, Any]]  # by family, then by name
    skipped: list[Mapping[str, str]]
    build: Mapping[str, Any]  # the compiler and its settings
    tuning: Any = None  # its part of the recipe's tuning table, as JSON

    @property
    def label(self) -> str:
        return f"sim:{self.target}" if self.simulated else str(self.target)


def pack_name(target: TargetId, simulated: bool) -> str:
    return f"{'sim' if simulated else 'device'}_{target.slug}"


def embedded_folder(package: str) -> str:
    return f"{module_name(package)}_embedded"


def module_name(package: str) -> str:
    return package.lower().replace("-", "_").replace(".", "_")


def read_pack(folder: Path) -> Pack:
    path = folder / INDEX
    try:
        index = json.loads(path.read_bytes())
        if index["format"] > FORMAT:
            raise NoKernelError(
                f"{path} has index format {index['format']}, and this hipwright reads format "
                f"{FORMAT}. Upgrade hipwright, or rebuild the kernels with this one."
            )
        target = TargetId.of(index["target"])
        kernels = [Kernel(*(record[key] for key in Kernel._fields)) for record in index["kernels"]]
        _check_types(target, kernels)
        return Pack(
            folder,
            str(index["package"]),
            target,
            bool(index["simulated"]),
            kernels,
            {family: dict(named) for family, named in index["fusions"].items()},
            [dict(skip) for skip in index["skipped"]],
            dict(index["build"]),
            index.get("tuning"),
        )
    except Error:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise NoKernelError(
            f"{path} is damaged ({type(error).__name__}: {error}). Reinstall the wheel "
            "that it is in."
        ) from None


def _check_types(target: TargetId, kernels: list[Kernel]) -> None:
    if target.name not in TARGETS:
        raise ValueError(f"unknown target {target}")
    types = (str, str, str | None, str, str, int, int, dict, dict, list, str, int, int, int, int)
    for kernel in kernels:
        if not all(map(isinstance, kernel, types)) or "/" in kernel.file:
            raise ValueError(f"the record of {kernel.id} is malformed")


def pack_folders(package: str) -> dict[str, Path]:
    """Installed packs by name. A device wheel's pack replaces an embedded one."""
    module = module_name(package)
    embedded = [(f.name, f) for f in _on_path(f"{embedded_folder(package)}/*")]
    wheels = [
        (folder.name.removeprefix(f"{module}_"), folder)
        for kind in ("device", "sim")
        for folder in _on_path(f"{module}_{kind}_*")
    ]
    return dict(reversed([*wheels, *embedded]))


def _on_path(pattern: str) -> Iterator[Path]:
    for entry in sys.path:
        yield from (index.parent for index in sorted(Path(entry).glob(f"{pattern}/{INDEX}")))


def installed_packs(package: str = "hipwright") -> list[Pack]:
    return [read_pack(folder) for _, folder in sorted(pack_folders(package).items())]
