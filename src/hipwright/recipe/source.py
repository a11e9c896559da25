"""The recipe entry for kernels in a source file of one's own."""

import hashlib
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hipwright import dtypes
from hipwright.errors import RecipeError, suggestion
from hipwright.recipe.base import Entry, Instance, OwnSource, Words, admits
from hipwright.recipe.source_text import CppText, Identifier, PathText, Value, cpp_literal, cpp_type
from hipwright.target_list import parse_targets
from hipwright.targets import Target, TargetId

Requirement = Literal["mfma", "wmma", "wmma11", "wmma12", "fp8", "wave32", "wave64"]
_MEETS: dict[Requirement, Callable[[Target], bool]] = {
    "mfma": lambda target: target.matrix == "mfma",
    "wmma": lambda target: target.matrix in ("wmma11", "wmma12"),
    "wmma11": lambda target: target.matrix == "wmma11",
    "wmma12": lambda target: target.matrix == "wmma12",
    "fp8": lambda target: target.fp8 is not None,
    "wave32": lambda target: target.wave_size == 32,
    "wave64": lambda target: target.wave_size == 64,
}
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_PLAIN_ID = re.compile(r"[\w.-]{0,100}", re.ASCII)
_RESERVED = {"name", "dtype", "target", "DTYPE"}
OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Values = Annotated[list[Value], OneOrMore, Field(min_length=1)]


def _distinct(values: list[Value]) -> list[Value]:
    if len(set(values)) < len(values):
        raise ValueError("A value is listed twice. Keep one.")
    return values


class SourceEntry(Entry):
    """Kernels of your own. `dtypes = []` builds them once, with no dtype."""

    name: Annotated[list[Identifier], OneOrMore, Field(min_length=1)]
    """The kernel's name, or a list of those in the file."""
    source: PathText
    """The file, relative to the recipe."""
    function: CppText = "{name}"
    """The `__global__` function, such as `acme::{name}<{dtype}, {BLOCK}>`."""
    matrix: dict[Identifier, Annotated[Values, AfterValidator(_distinct)]] = Field(
        default_factory=dict
    )
    """Every combination is built. A parameter that `function` does not name is a macro."""
    requires: Annotated[list[Requirement], Words] = Field(default_factory=list)
    """Targets without these are left out."""
    lds_bytes: int = Field(0, ge=0)
    """Targets that give a workgroup less LDS are left out."""
    exclude: list[dict[str, Values]] = Field(default_factory=list)
    """Leaves out what matches all keys of a table: `name`, `target`, `dtype` or parameters."""
    include: Annotated[list[PathText], OneOrMore] = Field(default_factory=list)
    """Folders of headers, relative to the recipe."""
    rocm: bool = False
    """Compile against a ROCm install's headers and libraries. There is then no CPU twin."""
    simulate: bool = True
    """Whether it gets a CPU twin when the recipe builds them."""

    _folder: Path

    def model_post_init(self, context: Any) -> None:
        self._folder = context["folder"] if context else Path.cwd()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if taken := _RESERVED & self.matrix.keys():
            raise ValueError(f"'{min(taken)}' cannot be a parameter of the matrix. Rename it.")
        known = ["name", *["dtype"] * self.takes_dtype, *self.matrix]
        for key in _PLACEHOLDER.findall(self.function):
            if key not in known:
                raise ValueError(f"function: there is no {{{key}}}. {suggestion(key, known)}")
        if len(self.name) > 1 and "{name}" not in self.function:
            raise ValueError("function: with several names, it must contain {name}.")
        return self

    @model_validator(mode="after")
    def _check_exclusions(self) -> Self:
        axes = {"name": self.name, "dtype": dtypes.INPUT_KINDS, **self.matrix}
        for key, values in (item for table in self.exclude for item in table.items()):
            if key == "target":
                try:
                    parse_targets(map(str, values))
                except RecipeError as error:
                    raise ValueError(f"exclude: {error}") from None
            elif key not in axes:
                raise ValueError(f"exclude: no key '{key}'. {suggestion(key, [*axes, 'target'])}")
            elif strangers := [value for value in values if value not in axes[key]]:
                hint = suggestion(str(strangers[0]), map(str, axes[key]))
                raise ValueError(f"exclude: {key} is never {strangers[0]!r}. {hint}")
        return self

    @property
    def label(self) -> str:
        return "/".join(self.name)

    @property
    def takes_dtype(self) -> bool:
        return self.dtypes != []

    @property
    def cell_size(self) -> int:
        return len(self.name) * math.prod(map(len, self.matrix.values()))

    def why_not(self, target: TargetId, kind: str) -> str | None:
        machine = target.target
        if machine.platform != "hip":
            return f"sources of your own are built for AMD targets, and {target} is not one"
        needs: list[Requirement] = ["fp8"] if kind in ("fp8", "bf8") else []
        if lacking := [need for need in (*self.requires, *needs) if not _MEETS[need](machine)]:
            return f"{machine.name} has no {lacking[0]}"
        if self.lds_bytes > machine.lds_bytes:
            return f"{machine.name} has {machine.lds_bytes} bytes of LDS, not {self.lds_bytes}"
        return None if next(self._points(target, kind), None) else "the entry excludes it"

    def instances(self, target: TargetId, kind: str, kinds: list[str]) -> Iterator[Instance]:
        source, own = self._existing(self.source, Path.is_file), self._own_source()
        typed = {"dtype": cpp_type(kind, target.target)} if kind else {}
        cell = "-".join(filter(None, (target.slug, kind)))
        macros = [key for key in self.matrix if f"{{{key}}}" not in self.function]
        for name, parameters in self._points(target, kind):
            words = {key: cpp_literal(value) for key, value in parameters.items()}
            defines = {key: words[key] for key in macros}
            yield Instance(
                id=f"{name}-{cell}{_suffix(words)}",
                family=name,
                target=target,
                dtype=kind or None,
                source=source,
                symbol=_filled(self.function, {"name": name, **typed, **words}),
                defines=defines | {"DTYPE": typed["dtype"]} if kind else defines,
                threads=0,  # the compiler knows these three
                lds_bytes=0,
                arguments={},
                traits={"parameters": parameters},
                own=own,
            )

    def _points(self, target: TargetId, kind: str) -> Iterator[tuple[str, dict[str, Value]]]:
        """Each name with each combination of parameters that is not excluded."""
        here = [
            {key: values for key, values in table.items() if key != "target"}
            for table in self.exclude
            if "target" not in table or admits(list(map(str, table["target"])), target)
        ]
        for name, *values in product(self.name, *self.matrix.values()):
            parameters = dict(zip(self.matrix, values, strict=True))
            point = {"name": name, "dtype": kind, **parameters}
            if not any(all(point[key] in table[key] for key in table) for table in here):
                yield str(name), parameters

    def _own_source(self) -> OwnSource:
        include = tuple(self._existing(folder, Path.is_dir) for folder in self.include)
        return OwnSource(include, self.rocm, self.simulate and not self.rocm)

    def _existing(self, name: str, exists: Callable[[Path], bool]) -> Path:
        path = Path(os.path.normpath(self._folder / name))
        if not exists(path):
            raise RecipeError(f"There is no {path}. Give its path from the recipe's folder.")
        return path


def _filled(template: str, words: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: words[found[1]], template)


def _suffix(words: Mapping[str, str]) -> str:
    """The parameters as part of a file's name, or a digest of them if they cannot be."""
    text = "".join(f"-{key}_{word}" for key, word in words.items())
    return (
        text if _PLAIN_ID.fullmatch(text) else "-" + hashlib.sha256(text.encode()).hexdigest()[:12]
    )
