"""The Python package that a recipe's kernels belong to."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from hipwright.errors import BuildError
from hipwright.recipe.reading import read_toml

CMAKE_FOLDER = Path(__file__).parent
PACKAGE_NAME = re.compile(r"[A-Za-z](?:[._-]?[A-Za-z0-9])*")
_NEEDS_HIPWRIGHT = re.compile(r"hipwright(?![\w.-])", re.IGNORECASE)


class Project(NamedTuple):
    folder: Path
    tables: dict[str, Any]  # its pyproject.toml

    @classmethod
    def at(cls, folder: Path) -> "Project":
        return cls(folder, read_toml(folder / "pyproject.toml"))

    @property
    def name(self) -> str:
        return checked_name(self.tables.get("project", {}).get("name"))

    @property
    def recipe(self) -> str:
        return str(self.tables.get("tool", {}).get("hipwright", {}).get("recipe", "recipe.toml"))

    @property
    def has_cmake(self) -> bool:
        named = self.tables.get("tool", {}).get("scikit-build", {}).get("cmake", {})
        return "source-dir" in named or (self.folder / "CMakeLists.txt").is_file()

    def cmake_settings(self) -> dict[str, str]:
        """For scikit-build-core, so that CMake finds hipwright's function and calls it."""
        settings = {"cmake.define.Hipwright_DIR": str(CMAKE_FOLDER)}
        if not self.has_cmake:
            settings["cmake.source-dir"] = str(CMAKE_FOLDER / "default_project")
        return settings


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not PACKAGE_NAME.fullmatch(name):
        raise BuildError(
            f"{name!r} cannot be the package's name. Start with a letter, and use letters, digits "
            "and single hyphens."
        )
    return name


def project_of(recipe_folder: Path) -> Project | None:
    """The nearest project, if it builds with hipwright and is not hipwright."""
    for folder in (recipe_folder, *recipe_folder.parents):
        if (folder / "pyproject.toml").is_file():
            project = Project.at(folder)
            system = project.tables.get("build-system", {})
            uses_us = str(system.get("build-backend")).startswith("hipwright.") or any(
                _NEEDS_HIPWRIGHT.match(str(line)) for line in system.get("requires", ())
            )
            return project if uses_us and project.name != "hipwright" else None
    return None
