"""Reads a recipe file and those that it extends, and words what is wrong with one."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hipwright.errors import RecipeError, suggestion
from hipwright.recipe.model import Recipe
from hipwright.recipe.source import SourceEntry

MAX_BYTES = 1 << 20
_MOST_ERRORS = 5
_DEEPEST = 16
Table = dict[str, Any]


def read_recipe(path: Path, extended_by: tuple[Path, ...] = ()) -> Recipe:
    if path.resolve() in extended_by or len(extended_by) > _DEEPEST:
        raise RecipeError(f"{path}: recipes extend one another without end. Break the chain.")
    table, folder = read_toml(path), path.parent.resolve()
    recipe_files = [path.resolve()]
    if (parent := table.pop("extends", None)) is not None:
        if not isinstance(parent, str) or "\0" in parent:
            raise RecipeError(f"{path}: extends: Give the path of one recipe, in quotes.")
        base = read_recipe(folder / parent, (*extended_by, *recipe_files))
        table = _merged(table, _seen_from(folder, base))
        recipe_files += base.files
    try:
        return Recipe.model_validate(table, context={"folder": folder, "files": recipe_files})
    except ValidationError as error:
        lines = dict.fromkeys(f"{path}: {_describe(detail)}" for detail in error.errors())
        raise RecipeError("\n".join(list(lines)[:_MOST_ERRORS])) from None


def read_toml(path: Path) -> Table:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise RecipeError(
                f"{path}: a recipe may have {MAX_BYTES} characters, and this has more."
            )
        return tomllib.loads(text)
    except OSError as error:
        raise RecipeError(f"{path}: {error.strerror}. Give the path of a recipe.") from None
    except UnicodeDecodeError:
        raise RecipeError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RecipeError(f"{path}: this is not valid TOML: {error}.") from None


def _seen_from(folder: Path, base: Recipe) -> Table:
    """The recipe as it would be written in another folder."""

    def moved(name: str) -> str:
        return os.path.relpath(base.folder / name, folder)

    table = base.as_written()
    if base.tuning:
        table["tuning"] = moved(base.tuning)
    for entry, keys in zip(base.kernels, table.get("kernels", ()), strict=True):
        if isinstance(entry, SourceEntry):
            keys |= {"source": moved(entry.source), "include": list(map(moved, entry.include))}
    return table


def _merged(own: Table, inherited: Table) -> Table:
    """Tables merge, [[kernels]] add up, and any other value replaces the inherited one."""
    merged = dict(inherited)
    for key, value in own.items():
        tidy = key.lower().replace("-", "_")
        name = tidy if key not in inherited and tidy in inherited else key
        older = inherited.get(name)
        if isinstance(value, dict) and isinstance(older, dict):
            value = _merged(value, older)
        elif name == "kernels" and isinstance(value, list) and older:
            value = value + older  # its own first, so that messages count them as its file does
        merged[name] = value
    return merged


def _describe(detail: ErrorDetails) -> str:
    location = list(detail["loc"])
    if location[:1] == ["kernels"]:
        del location[2:3]  # pydantic's name for the member of the union
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)
    message = detail["msg"].removeprefix("Value error, ")
    if detail["type"] == "literal_error":
        choices = detail["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        message = f"Unknown value {detail['input']!r}. {suggestion(str(detail['input']), choices)}"
    elif detail["type"] != "value_error":
        message += "."
    return f"{key[1:]}: {message}" if key else message
