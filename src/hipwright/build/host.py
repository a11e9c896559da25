"""The host wheel: a package's Python code, no kernels, and an extra for each target."""

import importlib.metadata
import shutil
from pathlib import Path

import hipwright
from hipwright.build.files import files_under
from hipwright.build.project import Project
from hipwright.build.scikit import Wheel, cached_wheel, run_scikit_build
from hipwright.errors import BuildError
from hipwright.families.shared.entry import kernel_sources
from hipwright.targets import TARGETS


def _device_extras(package: str, version: str | None) -> dict[str, list[str]]:
    pin = f"=={version.partition('+')[0]}" if version else ""
    names = (name.replace("_", "-") for name in TARGETS)
    return {name: [f"{package}-device-{name}{pin}"] for name in names}


def hipwright_wheel(cache: Path) -> Path:
    """Made from the hipwright that is running, which may have no checkout."""
    distribution = importlib.metadata.distribution("hipwright")
    extras: dict[str, list[str]] = {}
    dependencies: list[str] = []
    for line in distribution.requires or ():
        requirement, _, marker = line.partition(";")
        (extras.setdefault(marker.split()[-1].strip("'\""), []) if marker else dependencies).append(
            requirement.strip()
        )
    metadata = {
        "name": "hipwright",
        "version": hipwright.__version__,
        "description": distribution.metadata["Summary"],
        "readme": {
            "text": str(distribution.metadata.json.get("description", "")).strip() + "\n",
            "content-type": "text/markdown",
        },
        "license": distribution.metadata["License-Expression"],
        "license-files": ["LICENSE"],
        "requires-python": distribution.metadata["Requires-Python"],
        "dependencies": dependencies,
        "optional-dependencies": extras | _device_extras("hipwright", hipwright.__version__),
        "scripts": {point.name: point.value for point in distribution.entry_points},
    }
    contents = files_under(Path(hipwright.__file__).parent, "hipwright")
    contents |= files_under(kernel_sources(), "hipwright/kernels")
    installed = (Path(str(f.locate())) for f in distribution.files or () if f.name == "LICENSE")
    contents["LICENSE"] = next(installed, kernel_sources().with_name("LICENSE"))
    return cached_wheel(Wheel(metadata, contents), cache)


def project_wheel(project: Project, cache: Path) -> Path:
    """Built from links to the project's files, beside a pyproject.toml that has the extras."""
    home = cache / "host"
    shutil.rmtree(home, ignore_errors=True)
    mirror = home / "project"
    mirror.mkdir(parents=True)
    metadata = dict(project.tables["project"])
    if "optional-dependencies" not in metadata.get("dynamic", ()):
        extras = _device_extras(project.name, metadata.get("version"))
        metadata["optional-dependencies"] = extras | metadata.get("optional-dependencies", {})
    settings = project.cmake_settings() | {"cmake.define.HIPWRIGHT_HOST_ONLY": "ON"}
    if not project.has_cmake:
        settings |= {"wheel.cmake": "false", "wheel.platlib": "false"}
    try:
        for path in project.folder.iterdir():
            if path.name != "pyproject.toml" and not cache.is_relative_to(path):
                (mirror / path.name).symlink_to(path)
        return run_scikit_build(mirror, project.tables | {"project": metadata}, settings, home)
    except (ValueError, TypeError) as error:
        raise BuildError(f"{project.folder / 'pyproject.toml'}: {error}") from None
    finally:
        shutil.rmtree(mirror)
