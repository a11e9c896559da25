"""The recipe: which targets, dtypes and kernels to build."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ByteSize, Discriminator, Field, Tag, field_validator, model_validator

from hipwright.errors import Error, suggestion
from hipwright.families import FAMILY_NAMED
from hipwright.families.conv.model import ConvEntry
from hipwright.families.gemm.model import GemmEntry
from hipwright.families.grouped_gemm.model import GroupedGemmEntry
from hipwright.families.shared.algorithm import Pipeline
from hipwright.families.shared.entry import FamilyEntry
from hipwright.fusion.definition import STOCK_FUSIONS, Fusion
from hipwright.recipe.base import DtypeNames, Lowered, Model, Options, TargetWords
from hipwright.recipe.source import SourceEntry
from hipwright.target_list import parse_targets

FORMAT = 1


def _fields(entry: Any) -> dict[str, Any]:
    fields = entry if isinstance(entry, dict) else getattr(entry, "__dict__", {})
    return {key.lower(): value for key, value in fields.items()}


def _family_of(entry: Any) -> str | None:
    family = _fields(entry).get("family")
    return None if family is None else str(family).strip().lower().replace("-", "_")


def _tag_of(entry: Any) -> str | None:
    if family := _family_of(entry):
        return FAMILY_NAMED.get(family)
    return "source" if _fields(entry).keys() & {"source", "name"} else None


AnyEntry = Annotated[
    Annotated[GemmEntry, Tag("gemm")]
    | Annotated[GroupedGemmEntry, Tag("grouped_gemm")]
    | Annotated[ConvEntry, Tag("conv")]
    | Annotated[SourceEntry, Tag("source")],
    Discriminator(_tag_of),
]


class FusionModel(Model):
    """A fusion that calls can ask for by name."""

    out: str = "acc"
    """The output, from `acc`."""
    a: str = "a"
    """The first operand, from itself."""
    b: str = "b"
    """The second operand, from itself."""
    tensors: list[str] = Field(default_factory=list)
    """Names of extra arrays. Each broadcasts against what its expression gives."""
    scalars: list[str] = Field(default_factory=list)
    """Names of extra numbers."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        Fusion(**self.model_dump())
        return self


class CompileSettings(Model):
    """The compiler, and options for it. A kernel gets them in the order given here."""

    compiler: str = "zig"
    """`zig` (from PyPI), `rocm`, or the name or path of a clang."""
    code_object_version: Literal[4, 5, 6] = 5
    """Version 6 needs ROCm 6.3 or later to load."""
    options: Options = Field(default_factory=list)
    """For every GPU kernel."""
    targets: dict[str, Options] = Field(default_factory=dict)
    """More, by target or family."""
    pipelines: dict[Annotated[Pipeline, Lowered], Options] = Field(default_factory=dict)
    """More, by pipeline."""

    @field_validator("targets")
    @classmethod
    def _check_targets(cls, by_target: dict[str, list[str]]) -> dict[str, list[str]]:
        try:
            parse_targets(by_target)
        except Error as error:
            raise ValueError(str(error)) from None
        return by_target


class Budgets(Model):
    """Limits that fail the build."""

    wheel_size: ByteSize | None = None
    """The most for a wheel that holds kernels: bytes, or a size such as "2 MiB"."""
    scratch_bytes: int | None = Field(default=None, ge=0)
    """The most scratch memory for a thread. 0 forbids spills."""
    min_occupancy: int | None = Field(default=None, ge=1)
    """The fewest waves on a SIMD that a kernel's registers and LDS may leave room for."""


class Recipe(Model):
    """Which targets, dtypes and kernels to build."""

    format: Literal[1] = 1
    """The version of this format."""
    extends: str | None = None
    """A recipe to start from. Tables merge, [[kernels]] add up, and other keys replace its own."""
    targets: TargetWords | None = None
    """Names, families, products or `native`. Left out: the environment's, then this machine's."""
    dtypes: DtypeNames = Field(default_factory=lambda: ["fp16", "bf16", "fp8", "bf8"])
    """Any of fp16, bf16, fp8, bf8, fp32 and int8. fp8 and bf8 mean each target's own encoding."""
    simulate: bool = False
    """Also build each AMD target's kernels for the CPU simulator."""
    kernels: list[AnyEntry] = Field(default_factory=list)
    """The kernels to build."""
    tuning: str | None = None
    """The path of a table from `hipwright tune`. Each target's wheel ships its part."""
    fusions: dict[str, FusionModel] = Field(default_factory=dict)
    """Fusions beside the stock ones, by name."""
    compile: CompileSettings = Field(default_factory=CompileSettings)
    """The compiler and its options."""
    budgets: Budgets = Field(default_factory=Budgets)
    """Limits that fail the build."""

    _origin: dict[str, Any]

    def model_post_init(self, context: Any) -> None:
        self._origin = context or {"folder": Path.cwd()}

    @property
    def folder(self) -> Path:
        """Where its paths start."""
        return Path(self._origin["folder"])

    @property
    def files(self) -> list[Path]:
        """Its own file, those that it extends, and its tuning table."""
        table = [self.folder / self.tuning] if self.tuning else []
        return [*self._origin.get("files", ()), *table]

    def as_written(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    @field_validator("format", mode="before")
    @classmethod
    def _check_format(cls, version: Any) -> Any:
        if isinstance(version, int) and version > FORMAT:
            raise ValueError(f"This hipwright reads format {FORMAT}, not {version}. Upgrade it.")
        return version

    @field_validator("kernels", mode="before")
    @classmethod
    def _check_families(cls, entries: Any) -> Any:
        if not isinstance(entries, list):
            raise ValueError("Write each entry under [[kernels]], with two pairs of brackets.")
        for number, entry in enumerate(entries, 1):
            if _tag_of(entry) is None:
                family = _family_of(entry)
                problem = f"the unknown family '{family}'" if family else "no 'family' or 'source'"
                hint = suggestion(family or "", FAMILY_NAMED)
                raise ValueError(f"Entry {number} has {problem}. {hint}")
        return entries

    @model_validator(mode="after")
    def _check_fusions(self) -> Self:
        if taken := self.fusions.keys() & set(STOCK_FUSIONS):
            raise ValueError(f"fusions.{min(taken)}: a stock fusion has that name. Pick another.")
        known = [*self.fusions, *STOCK_FUSIONS]
        for number, entry in enumerate(self.kernels, 1):
            for name in entry.fusions if isinstance(entry, FamilyEntry) else ():
                if name not in known:
                    raise ValueError(
                        f"kernels[{number}].fusions: there is no [fusions.{name}]. "
                        + suggestion(name, known)
                    )
        return self
