"""The build backend: scikit-build-core, told what the recipe needs."""

import sys
from pathlib import Path

from scikit_build_core import build as scikit_build
from scikit_build_core.build import build_sdist, get_requires_for_build_sdist

from hipwright.build.graph import packs_of
from hipwright.errors import Error, suggestion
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
_DEFAULTS = {"recipe": "recipes/default.toml", "targets": "", "dtypes": ""}


def _translate(settings: Settings | None) -> tuple[Plan, Settings]:
    """Turns `-C hipwright.*` into scikit-build-core's own settings."""
    ours, theirs = dict(_DEFAULTS), Settings()
    for key, value in (settings or {}).items():
        if not key.startswith(_PREFIX):
            theirs[key] = value
        elif key.removeprefix(_PREFIX) in ours:
            ours[key.removeprefix(_PREFIX)] = value if isinstance(value, str) else ",".join(value)
        else:
            sys.exit(
                f"error: Unknown setting '{key}'. {suggestion(key, (_PREFIX + k for k in ours))}"
            )
    try:
        plan = make_plan(read_recipe(Path(ours["recipe"])), ours["targets"], ours["dtypes"])
        theirs["wheel.platlib"] = str(any(pack.simulated for pack in packs_of(plan))).lower()
    except Error as error:
        sys.exit(f"error: {error}")
    theirs |= {f"cmake.define.HIPWRIGHT_{key.upper()}": value for key, value in ours.items()}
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


def build_wheel(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    return scikit_build.build_wheel(
        wheel_directory, _translate(config_settings)[1], metadata_directory
    )


def build_editable(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    return scikit_build.build_editable(
        wheel_directory, _translate(config_settings)[1], metadata_directory
    )
