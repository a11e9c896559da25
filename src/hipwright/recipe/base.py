"""The pieces from which every recipe model is made."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from hipwright import dtypes
from hipwright.errors import Error, suggestion
from hipwright.target_list import expand, parse_targets, split_list
from hipwright.targets import TargetId


class Model(BaseModel):
    """Refuses an unknown key with a suggestion, and forgives letter case and hyphens in keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        tidy: dict[str, Any] = {}
        for key, value in data.items():
            name = key.lower().replace("-", "_")
            if name not in cls.model_fields:
                raise ValueError(f"Unknown key '{key}'. {suggestion(name, cls.model_fields)}")
            if name in tidy:
                raise ValueError(f"The key '{name}' is given twice. Keep one.")
            tidy[name] = value
        return tidy


def _words(value: Any) -> list[str]:
    if not isinstance(value, str) and not (
        isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    ):
        raise ValueError("Give a list of names, each in quotes.")
    return split_list(value)


def _target_words(value: Any) -> list[str]:
    words = _words(value)
    try:
        for word in words:
            if word != "native":
                expand(word)
    except Error as error:
        raise ValueError(str(error)) from None
    return words


def admits(words: list[str] | str | None, target: TargetId) -> bool:
    """Whether a list of targets takes in this one. No list takes in all."""
    return words is None or any(choice.id.runs_on(target) for choice in parse_targets(words))


def dtype_names(value: Any) -> list[str]:
    names = list(dict.fromkeys(map(dtypes.canonical_name, _words(value))))
    for name in names:
        if dtypes.kind_of(name) not in dtypes.INPUT_KINDS:
            raise ValueError(
                f"No kernel takes {name}. Choose from: {', '.join(dtypes.INPUT_KINDS)}."
            )
    return names


def _lower(value: Any) -> Any:
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


Lowered = BeforeValidator(_lower)
Words = BeforeValidator(_words)
TargetWords = Annotated[
    list[str], BeforeValidator(_target_words, json_schema_input_type=list[str] | str)
]
DtypeNames = Annotated[
    list[str], BeforeValidator(dtype_names, json_schema_input_type=list[str] | str)
]
Options = list[Annotated[str, Field(pattern=r"^[^\x00\n]+$")]]


class OwnSource(NamedTuple):
    """How to compile a source that is not one of hipwright's."""

    include: tuple[Path, ...]
    rocm: bool
    simulated: bool


@dataclass(frozen=True, slots=True)
class Instance:
    """One compile of one source for one target."""

    id: str
    family: str
    target: TargetId
    dtype: str | None
    source: Path
    symbol: str  # of an own source: the function, as C++ names it
    defines: Mapping[str, object]
    threads: int
    lds_bytes: int
    arguments: Mapping[str, Any]  # their size, and what the launcher checks them against
    traits: Mapping[str, Any]  # what selection reads, under the recipe's own keys
    options: tuple[str, ...] = ()
    own: OwnSource | None = None


class Skip(NamedTuple):
    family: str
    target: str
    dtype: str
    reason: str


class Entry(Model):
    """One [[kernels]] table."""

    targets: TargetWords | None = None
    """Narrows the recipe's targets."""
    dtypes: DtypeNames | None = None
    """Narrows the recipe's dtypes."""
    options: Options = Field(default_factory=list)
    """Compile options for this entry's kernels."""

    @property
    def label(self) -> str:
        """The name of this entry's column in the plan."""
        raise NotImplementedError

    @property
    def takes_dtype(self) -> bool:
        """If not, it has one cell for each target, whose kind is empty."""
        return True

    @property
    def cell_size(self) -> int:
        """How many kernels a cell may have, if that is more than a handful."""
        return 1

    def why_not(self, target: TargetId, kind: str) -> str | None:
        """Why this cell of the plan is left out; None if it is built."""
        raise NotImplementedError

    def instances(self, target: TargetId, kind: str, kinds: list[str]) -> Iterator[Instance]:
        """The kernels of one cell. `kinds` are all the dtypes that the entry builds there."""
        raise NotImplementedError

    def helpers(self, target: TargetId) -> Iterator[Instance]:
        """Kernels that this entry's own need beside them, whatever the dtype."""
        yield from ()
