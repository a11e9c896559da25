"""Makes the host wheel and one wheel for each pack, each from a small generated project."""

import contextlib
import hashlib
import importlib.metadata
import io
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import ninja

import cmake
import hipwright
from hipwright.build.compile import Progress, compile_plan
from hipwright.build.graph import PackPlan, packs_of
from hipwright.build.verify import verify_wheel
from hipwright.errors import BuildError
from hipwright.families.shared.entry import kernel_sources
from hipwright.recipe.plan import Plan
from hipwright.runtime.index import module_name
from hipwright.targets import TARGETS

_CMAKE = """cmake_minimum_required(VERSION 3.26)
project(wheel LANGUAGES NONE)
install(DIRECTORY contents/ DESTINATION .)
"""


class Project(NamedTuple):
    metadata: dict[str, Any]  # a pyproject's [project] table
    contents: Mapping[str, Path]  # each file of the wheel, and where it is now
    has_host_code: bool = False


def build_wheels(
    plan: Plan, output: Path, folder: Path, jobs: int, progress: Progress
) -> list[Path]:
    """Compile, package and verify. `output` gets all of the wheels or none."""
    package = "hipwright"
    folder = folder.absolute()
    compile_plan(plan, package, folder, jobs, progress)
    projects = [_host_project()]
    projects += (_pack_project(package, pack, folder) for pack in packs_of(plan))
    wheels = []
    for number, project in enumerate(projects):
        progress(number, len(projects), f"wheels/{project.metadata['name']}")
        wheels.append(_cached_wheel(project, folder / "wheels"))
    return _publish(wheels, output)


def _files(folder: Path, destination: str) -> dict[str, Path]:
    return {
        f"{destination}/{path.relative_to(folder)}": path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def _digest(contents: Mapping[str, Path], extra: object = None) -> str:
    hashes = {
        name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in contents.items()
    }
    return hashlib.sha256(json.dumps([hashes, extra], sort_keys=True).encode()).hexdigest()


def _host_project() -> Project:
    distribution = importlib.metadata.distribution("hipwright")
    extras: dict[str, list[str]] = {}
    dependencies: list[str] = []
    for line in distribution.requires or ():
        requirement, _, marker = line.partition(";")
        (extras.setdefault(marker.split()[-1].strip("'\""), []) if marker else dependencies).append(
            requirement.strip()
        )
    for name in TARGETS:
        extra = name.replace("_", "-")
        extras[extra] = [f"hipwright-device-{extra}=={hipwright.__version__}"]
    metadata = {
        "name": "hipwright",
        "version": hipwright.__version__,
        "description": distribution.metadata["Summary"],
        "readme": {
            "text": str(distribution.metadata.json.get("description", "")).strip() + "\n",
            "content-type": "text/markdown",
        },
        "license": distribution.metadata["License-Expression"],
        "requires-python": distribution.metadata["Requires-Python"],
        "dependencies": dependencies,
        "optional-dependencies": extras,
        "scripts": {point.name: point.value for point in distribution.entry_points},
    }
    contents = _files(Path(hipwright.__file__).parent, "hipwright")
    return Project(metadata, contents | _files(kernel_sources(), "hipwright/kernels"))


def _pack_project(package: str, pack: PackPlan, folder: Path) -> Project:
    name = f"{module_name(package)}_{pack.name}"
    contents = _files(folder / "packs" / pack.name, name)
    description = (
        f"{package}'s kernels for {pack.target}{', simulated on the CPU' * pack.simulated}"
    )
    metadata = {
        "name": name.replace("_", "-"),
        "version": f"{hipwright.__version__}+{_digest(contents)[:8]}",
        "description": description,
        "readme": {"text": description, "content-type": "text/plain"},
    }
    return Project(metadata, contents, has_host_code=pack.simulated)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _cached_wheel(project: Project, cache: Path) -> Path:
    home: Path = cache / project.metadata["name"]
    finished = home / _digest(project.contents, project.metadata)
    if not finished.is_dir():
        shutil.rmtree(home, ignore_errors=True)
        source = home / "project"
        for name, path in project.contents.items():
            (source / "contents" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, source / "contents" / name)
        wheel = {
            "py-api": "py3",
            "platlib": project.has_host_code,
            "packages": [],
            "reproducible": True,
        }
        tables = {
            "project": project.metadata,
            "tool": {"scikit-build": {"wheel": wheel, "logging": {"level": "ERROR"}}},
        }
        (source / "pyproject.toml").write_text(
            "".join(f"{k} = {_toml(v)}\n" for k, v in tables.items()), encoding="utf-8"
        )
        (source / "CMakeLists.txt").write_text(_CMAKE)
        verify_wheel(home / "new" / _run_scikit_build(source, home / "new"))
        (home / "new").rename(finished)
        shutil.rmtree(source)
    return next(finished.glob("*.whl"))


def _run_scikit_build(source: Path, output: Path) -> str:
    from scikit_build_core.build import build_wheel

    with contextlib.chdir(source), _own_environment(), _captured_output() as log:
        try:
            return build_wheel(str(output))
        except SystemExit:
            log.seek(0)
            raise BuildError(
                f"scikit-build-core could not make a wheel:\n{log.read().decode(errors='replace')}"
            ) from None


@contextlib.contextmanager
def _own_environment() -> Iterator[None]:
    """SKBUILD_* variables are meant for the user's project, not for these."""
    outer = dict(os.environ)
    for name in [name for name in outer if name.startswith(("SKBUILD_", "CMAKE_"))]:
        del os.environ[name]
    os.environ["PATH"] = os.pathsep.join([cmake.CMAKE_BIN_DIR, ninja.BIN_DIR, *os.get_exec_path()])
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(outer)


@contextlib.contextmanager
def _captured_output() -> Iterator[io.BufferedRandom]:
    """CMake writes to the file descriptor itself, so that is what has to be redirected."""
    outer = os.dup(1)
    with tempfile.TemporaryFile() as log, contextlib.redirect_stdout(io.StringIO()):
        os.dup2(log.fileno(), 1)
        try:
            yield log
        finally:
            os.dup2(outer, 1)
            os.close(outer)


def _publish(wheels: list[Path], output: Path) -> list[Path]:
    """Copies first and renames last, and drops older builds of the same distributions."""
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output, prefix=".partial-") as partial:
        copies = [Path(shutil.copy(wheel, partial)) for wheel in wheels]
        for copy in copies:
            # pip would rank two digests of one release alphabetically, not by age.
            if "+" in copy.name:
                for stale in output.glob(f"{copy.name.partition('+')[0]}+*.whl"):
                    stale.unlink()
            copy.replace(output / copy.name)
    return [output / wheel.name for wheel in wheels]
