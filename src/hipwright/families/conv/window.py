"""A convolution's strides, padding and dilations: as callers give them, and by axis."""

from numbers import Integral
from typing import Any, NamedTuple

from hipwright.errors import ArgumentError
from hipwright.families.shared.helpers import check_extent


def frozen(value: Any) -> Any:
    if type(value) is int:
        return value
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(frozen, value)) if isinstance(value, (list, tuple)) else value


class Sweep(NamedTuple):
    """How the filter moves along one axis."""

    input: int = 1
    filter: int = 1
    stride: int = 1
    dilation: int = 1
    left: int = 0
    right: int = 0

    @property
    def output(self) -> int:
        reach = self.dilation * (self.filter - 1) + 1
        return (self.left + self.input + self.right - reach) // self.stride + 1

    @property
    def pointwise(self) -> bool:
        return (self.filter, self.left, self.right) == (1, 0, 0)


class Window(NamedTuple):
    stride: Any = 1
    padding: Any = 0
    dilation: Any = 1
    groups: int = 1

    def sweeps(self, image: tuple[int, ...], filter: tuple[int, ...]) -> list[Sweep]:
        rank = len(filter)
        strides = [whole("stride", value, 1) for value in _by_axis("stride", self.stride, rank)]
        dilations = [
            whole("dilation", value, 1) for value in _by_axis("dilation", self.dilation, rank)
        ]
        sweeps = []
        for axis, padding in enumerate(_by_axis("padding", self.padding, rank)):
            sweep = Sweep(image[axis], filter[axis], strides[axis], dilations[axis])
            sweep = Sweep(*sweep[:4], *_padding(padding, sweep))
            check_extent(
                "elements along a padded axis",
                sweep.left + sweep.input + sweep.right + 8 * sweep.stride,
            )
            if sweep.output < 1 or not sweep.input or not sweep.filter:
                raise ArgumentError(
                    f"The filter {filter}, dilated, does not fit the padded image {image}. "
                    "Add padding."
                )
            sweeps.append(sweep)
        return sweeps


def whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) < 2**31:
        raise ArgumentError(f"{name} takes whole numbers from {least} up, not {value!r}.")
    return int(value)


def _by_axis(name: str, value: Any, rank: int) -> tuple[Any, ...]:
    values = value if isinstance(value, tuple) else (value,)
    if len(values) not in (1, rank):
        raise ArgumentError(
            f"{name} has {len(values)} values for {rank} spatial axes. Give one, or one "
            "for each axis" + (", which may be a (left, right) pair." if name == "padding" else ".")
        )
    return values * (rank // len(values))


def _padding(padding: Any, sweep: Sweep) -> tuple[int, int]:
    if padding == "valid":
        return 0, 0
    if padding == "same":
        if sweep.stride != 1:
            raise ArgumentError("padding='same' needs a stride of 1. Give the padding in numbers.")
        total = sweep.dilation * (sweep.filter - 1)
        return total // 2, total - total // 2
    if isinstance(padding, str):
        raise ArgumentError(f"Unknown padding {padding!r}. Give numbers, 'same' or 'valid'.")
    left, right = (
        padding if isinstance(padding, tuple) and len(padding) == 2 else (padding, padding)
    )
    return whole("padding", left, 0), whole("padding", right, 0)
