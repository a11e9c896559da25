"""The text of a recipe that ends up in C++, and what it may contain."""

import math
import re
from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from hipwright import dtypes
from hipwright.targets import Target

_CPP_TYPES = {
    "float32": "float",
    "float16": "__half",
    "bfloat16": "__hip_bfloat16",
    "int8": "int8_t",
    "float8_e4m3fn": "__hip_fp8_e4m3",
    "float8_e5m2": "__hip_fp8_e5m2",
    "float8_e4m3fnuz": "__hip_fp8_e4m3_fnuz",
    "float8_e5m2fnuz": "__hip_fp8_e5m2_fnuz",
}


def _matching(pattern: str, remedy: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"{text!r} cannot stand here. {remedy}")
        return text

    return check


_identifier = _matching(r"[A-Za-z_]\w{0,63}", "Use a C++ identifier of up to 64 characters.")
_cpp = _matching(
    r"(?:[\w:<>,.*+\- ]|\{\w+\})+", "Use a number, a name or a type, and keep code in the source."
)
_path = _matching(r'[^\x00-\x1f"]+', "Use a path with no quote or line break.")


def _value(value: object) -> int | float | str:
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, str):
        return _cpp(value)
    raise ValueError("Give a finite number, true or false, or a name in quotes.")


Identifier = Annotated[str, AfterValidator(_identifier)]
CppText = Annotated[str, AfterValidator(_cpp)]
PathText = Annotated[str, AfterValidator(_path)]
Value = Annotated[bool | int | float | str, BeforeValidator(_value)]


def cpp_type(kind: str, target: Target) -> str:
    return _CPP_TYPES[dtypes.resolve(kind, target.fp8).name]


def cpp_literal(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
