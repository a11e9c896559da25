"""The keyword arguments that all three families take, sorted into a request."""

from collections.abc import Mapping
from functools import cache
from numbers import Real
from typing import Any, Literal, NamedTuple, TypedDict, get_args

from hipwright.errors import ArgumentError, suggestion
from hipwright.fusion.definition import Fusion
from hipwright.runtime.request import Planner, Request, stream_number

PartitionName = Literal["auto", "data-parallel", "split-k", "stream-k"]
ReductionName = Literal["auto", "linear", "tree", "second-pass", "atomic"]
OrderName = Literal["auto", "1d", "2d", "xcd"]
MAX_SPLITS = 4096


class Extras(TypedDict, total=False):
    """The less common keywords. docs/python.md explains each."""

    alpha: float
    beta: float
    scale_a: Any
    scale_b: Any
    fusion: str | Fusion | None
    operands: Mapping[str, Any] | None
    out_dtype: Any
    device: Any
    stream: Any
    solution: Any
    partition: PartitionName
    splits: int | None
    persistent: bool | None
    reduction: ReductionName
    tile_order: OrderName


class Options(NamedTuple):
    multiplies: bool = True  # False when alpha is zero
    fusion: str | Fusion | None = None
    out_dtype: Any = None
    solution: str | None = None
    partition: PartitionName = "auto"
    splits: int | None = None
    persistent: bool | None = None
    reduction: ReductionName = "auto"
    tile_order: OrderName = "auto"

    def check(self) -> None:
        for name, kind in (
            ("partition", PartitionName),
            ("reduction", ReductionName),
            ("tile_order", OrderName),
        ):
            if (value := getattr(self, name)) not in get_args(kind):
                raise ArgumentError(
                    f"Unknown {name} {value!r}. {suggestion(str(value), get_args(kind))}"
                )
        if self.reduction == "second-pass" and self.partition not in ("auto", "split-k"):
            raise ArgumentError(
                f"A second pass sums split-k, not {self.partition}. Leave one of them out."
            )
        if self.splits is not None:
            if not isinstance(self.splits, int) or not 1 <= self.splits <= MAX_SPLITS:
                raise ArgumentError(
                    f"splits must be a whole number from 1 to {MAX_SPLITS}, not {self.splits!r}."
                )
            if self.partition not in ("auto", "split-k"):
                raise ArgumentError(
                    f"splits is for split-k, not {self.partition}. Leave one of them out."
                )

    def check_grouped(self) -> None:
        if (
            self.partition == "stream-k"
            or self.reduction in ("atomic", "second-pass")
            or self.tile_order != "auto"
        ):
            raise ArgumentError(
                "A grouped GEMM is data-parallel or split-k, with linear or tree reduction and its "
                "own tile order. Leave the other settings out."
            )


PLAIN = Options()
OPERAND = (
    "operand "  # before the name of a fusion's operand, which keeps it apart from `c` or `alpha`
)
_OPTION_NAMES = frozenset(Options._fields[1:])


@cache
def _role(cls: type) -> Literal["list", "scalar", "array"]:
    if issubclass(cls, list | tuple):
        return "list"
    converts = hasattr(cls, "__float__") and not hasattr(cls, "__dlpack__")
    return "scalar" if converts or issubclass(cls, Real) else "array"


def add_value(name: str, value: Any, arrays: dict[str, Any], scalars: dict[str, float]) -> None:
    """A list has one value for each group."""
    role = _role(value.__class__)
    if role == "list":
        if any(item is None for item in value) or (arrays and not value):
            raise ArgumentError(
                f"{name} is a list that is empty or has a None. Fill it in, or leave it out."
            )
        for group, item in enumerate(value):
            add_value(f"{name}[{group}]", item, arrays, scalars)
    elif role == "scalar":
        scalars[name] = float(value)
    elif value is not None:
        arrays[name] = value


def request_of(
    planner: Planner, arrays: dict[str, Any], c: Any, out: Any, extras: Extras
) -> Request:
    """`arrays` holds the operands, and gains the call's other arrays."""
    scalars: dict[str, float] = {}
    options, device, stream = PLAIN, None, None
    if extras:
        chosen: dict[str, Any] = {}
        for key, value in extras.items():
            if key in _OPTION_NAMES:
                chosen[key] = getattr(value, "id", value) if key == "solution" else value
            elif key in ("alpha", "beta"):
                if not isinstance(value, (float, int, Real)):
                    raise ArgumentError(
                        f"{key} must be a number. To scale by an array, use scale_a or a fusion."
                    )
                if value == 0 and key == "alpha":
                    chosen["multiplies"] = False
                elif value == 0:
                    c = None
                elif value != 1:
                    scalars[key] = float(value)
            elif key in ("scale_a", "scale_b"):
                add_value(key, value, arrays, scalars)
            elif key == "operands":
                if value is not None and not isinstance(value, (dict, Mapping)):
                    raise ArgumentError("operands must be a dict, as in operands={'bias': bias}.")
                for name, operand in (value or {}).items():
                    add_value(f"{OPERAND}{name}", operand, arrays, scalars)
            elif key == "device":
                device = value
            elif key == "stream":
                stream = stream_number(value)
            else:
                raise ArgumentError(
                    f"Unknown keyword '{key}'. {suggestion(key, ['out', *Extras.__annotations__])}"
                )
        if chosen:
            options = Options(**chosen)
    if c is not None:
        add_value("c", c, arrays, scalars)
    if out is not None:
        add_value("out", out, arrays, scalars)
    return Request(planner, arrays, scalars, options, device, stream)
