"""Has scikit-build-core make a wheel, in this process, from a small generated project."""

import contextlib
import io
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import cmake
import ninja

from hipwright.build.files import digest
from hipwright.build.verify import verify_wheel
from hipwright.errors import BuildError

_CMAKE = """cmake_minimum_required(VERSION 3.26)
project(wheel LANGUAGES NONE)
install(DIRECTORY contents/ DESTINATION .)
"""


class Wheel(NamedTuple):
    metadata: dict[str, Any]  # a pyproject's [project] table
    contents: Mapping[str, Path]  # each file of the wheel, and where it is now
    has_host_code: bool = False


def cached_wheel(wheel: Wheel, cache: Path) -> Path:
    home: Path = cache / wheel.metadata["name"]
    finished = home / digest(wheel.contents, wheel.metadata)
    if not finished.is_dir():
        shutil.rmtree(home, ignore_errors=True)
        source = home / "project"
        for name, path in wheel.contents.items():
            # Licences are the project's, and scikit-build-core files them under .dist-info.
            is_licence = name in wheel.metadata.get("license-files", ())
            copy = source / name if is_licence else source / "contents" / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        (source / "CMakeLists.txt").write_text(_CMAKE)
        settings = {"wheel": {"py-api": "py3", "platlib": wheel.has_host_code, "packages": []}}
        tables = {"project": wheel.metadata, "tool": {"scikit-build": settings}}
        verify_wheel(run_scikit_build(source, tables, {}, home / "new"))
        (home / "new").rename(finished)
        shutil.rmtree(source)
    return next(finished.glob("*.whl"))


def run_scikit_build(
    source: Path, pyproject: Mapping[str, Any], settings: Mapping[str, str], output: Path
) -> Path:
    from scikit_build_core.build import build_wheel

    text = "".join(f"{_toml(key)} = {_toml(table)}\n" for key, table in pyproject.items())
    (source / "pyproject.toml").write_text(text, encoding="utf-8")
    quiet = {"wheel.reproducible": "true", "logging.level": "ERROR"}
    with contextlib.chdir(source), _own_environment(), _captured_output() as log:
        try:
            return output / build_wheel(str(output), {**quiet, **settings})
        except SystemExit:
            log.seek(0)
            raise BuildError(
                f"scikit-build-core could not make a wheel:\n{log.read().decode(errors='replace')}"
            ) from None


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)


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
