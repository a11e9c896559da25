"""The build backend: scikit-build-core, told what the recipe needs."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scikit_build_core import build as scikit_build
from scikit_build_core.build import build_sdist, get_requires_for_build_sdist

from hipwright.build.budgets import check_wheel_size
from hipwright.build.jobs import job_count
from hipwright.build.packs import packs_of
from hipwright.build.project import Project
from hipwright.errors import BuildError, Error, suggestion
from hipwright.recipe.plan import Plan, make_plan
from hipwright.recipe.reading import read_recipe

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

Settings = dict[str, list[str] | str]
_PREFIX = "hipwright."


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except Error as error:
        sys.exit(f"error: {error}")


@_without_traceback()
def _translate(settings: Settings | None) -> tuple[Plan, Settings]:
    """Turns `-C hipwright.*` into scikit-build-core's own settings."""
    project = Project.at(Path.cwd())
    ours = {"recipe": project.recipe, "targets": "", "dtypes": ""}
    theirs: Settings = {"wheel.reproducible": "true", **project.cmake_settings()}
    for key, value in (settings or {}).items():
        if not key.startswith(_PREFIX):
            theirs[key] = value
        elif key.removeprefix(_PREFIX) in ours:
            ours[key.removeprefix(_PREFIX)] = value if isinstance(value, str) else ",".join(value)
        else:
            known = (_PREFIX + name for name in ours)
            raise BuildError(f"Unknown setting '{key}'. {suggestion(key, known)}")
    plan = make_plan(read_recipe(Path(ours["recipe"])), ours["targets"], ours["dtypes"])
    if not project.has_cmake or project.name == "hipwright":  # so nothing else has host code
        theirs["wheel.py-api"] = "py3"
        theirs["wheel.platlib"] = str(any(pack.simulated for pack in packs_of(plan))).lower()
    ours["recipe"] = str(plan.recipe.files[0])
    theirs |= {f"cmake.define.HIPWRIGHT_{key.upper()}": value for key, value in ours.items()}
    os.environ.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(job_count(plan)))
    return plan, theirs


def get_requires_for_build_wheel(config_settings: Settings | None = None) -> list[str]:
    plan, settings = _translate(config_settings)
    hopper = any(target.target.platform == "cuda" for target in plan.built_targets)
    return (
        scikit_build.get_requires_for_build_wheel(settings) + ["nvidia-cuda-nvcc>=13,<14"] * hopper
    )


get_requires_for_build_editable = get_requires_for_build_wheel


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Settings | None = None
) -> str:
    return scikit_build.prepare_metadata_for_build_wheel(
        metadata_directory, _translate(config_settings)[1]
    )


def prepare_metadata_for_build_editable(
    metadata_directory: str, config_settings: Settings | None = None
) -> str:
    return scikit_build.prepare_metadata_for_build_editable(
        metadata_directory, _translate(config_settings)[1]
    )


@_without_traceback()
def build_wheel(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    plan, settings = _translate(config_settings)
    name = scikit_build.build_wheel(wheel_directory, settings, metadata_directory)
    try:
        check_wheel_size(Path(wheel_directory, name), plan.recipe.budgets.wheel_size)
    except BuildError:
        Path(wheel_directory, name).unlink()
        raise
    return name


def build_editable(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    return scikit_build.build_editable(
        wheel_directory, _translate(config_settings)[1], metadata_directory
    )
