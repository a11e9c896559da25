"""Reads a recipe file, and words what is wrong with one."""

import tomllib
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hipwright.errors import RecipeError, suggestion
from hipwright.recipe.model import Recipe

MAX_BYTES = 1 << 20
_MOST_ERRORS = 5


def read_recipe(path: Path) -> Recipe:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise RecipeError(
                f"{path}: a recipe may have {MAX_BYTES} characters, and this has more."
            )
        return Recipe.model_validate(tomllib.loads(text))
    except OSError as error:
        raise RecipeError(f"{path}: {error.strerror}. Give the path of a recipe.") from None
    except UnicodeDecodeError:
        raise RecipeError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RecipeError(f"{path}: this is not valid TOML: {error}.") from None
    except ValidationError as error:
        lines = (f"{path}: {_describe(detail)}" for detail in error.errors()[:_MOST_ERRORS])
        raise RecipeError("\n".join(lines)) from None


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
