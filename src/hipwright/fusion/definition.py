"""What a fusion is, and those that every build has."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hipwright.errors import ArgumentError
from hipwright.fusion.expression import FUNCTIONS, Node, names_in, parse
from hipwright.fusion.program import ACCUMULATOR, MAX_STEPS, compile_steps
from hipwright.runtime.structs import Scalar

MAX_TENSORS = 8
_STEPS_FOR_SCALES_AND_C = 4
# Each expression, and the name of the value that it starts from.
INPUTS = {"out": ACCUMULATOR, "a": "a", "b": "b"}


@dataclass(frozen=True)
class Fusion:
    """Elementwise expressions around a product, evaluated in fp32.

    `out` gives the output from `acc`, the product after alpha, scales and C. `a` and `b` give the
    operands from themselves. Each may use the named `tensors`, which broadcast, and `scalars`.
    """

    out: str = ACCUMULATOR
    a: str = "a"
    b: str = "b"
    tensors: Sequence[str] = ()
    scalars: Sequence[str] = ()
    trees: dict[str, Node] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        for kind in ("tensors", "scalars"):
            given = getattr(self, kind) or ()
            object.__setattr__(self, kind, (given,) if isinstance(given, str) else tuple(given))
        names = [*self.tensors, *self.scalars]
        self._check_names(names)
        trees = {key: parse(getattr(self, key), [own, *names]) for key, own in INPUTS.items()}
        object.__setattr__(self, "trees", trees)
        used = {name for tree in trees.values() for name in names_in(tree)}
        if unused := [name for name in names if name not in used]:
            raise ArgumentError(f"No expression of the fusion uses '{unused[0]}'. Remove it.")
        tensors = dict.fromkeys((*self.tensors, "a", "b"), 0)
        scalars = dict.fromkeys(self.scalars, Scalar(0))
        for tree in trees.values():
            compile_steps(tree, tensors, scalars, MAX_STEPS - _STEPS_FOR_SCALES_AND_C)

    def _check_names(self, names: list[str]) -> None:
        if len(self.tensors) > MAX_TENSORS:
            raise ArgumentError(
                f"A fusion may have {MAX_TENSORS} tensors, not {len(self.tensors)}."
            )
        taken = {*INPUTS.values(), *FUNCTIONS, "inf"}
        for name in names:
            if not str(name).isidentifier() or name in taken:
                raise ArgumentError(
                    f"{name!r} cannot name a fusion's operand: it is taken, or not an identifier."
                )
            taken.add(name)


NO_FUSION = Fusion()
_STOCK = {
    "bias": ("acc + bias", "bias", ""),
    "bias_relu": ("relu(acc + bias)", "bias", ""),
    "bias_gelu": ("gelu(acc + bias)", "bias", ""),
    "bias_gelu_tanh": ("gelu_tanh(acc + bias)", "bias", ""),
    "bias_silu": ("silu(acc + bias)", "bias", ""),
    "silu_gate": ("silu(acc) * gate", "gate", ""),
    "bias_silu_gate": ("silu(acc + bias) * gate", "bias gate", ""),
    "clamp": ("clamp(acc, low, high)", "", "low high"),
    "bilinear": ("alpha * acc + beta * d", "d", "alpha beta"),
    "bias_bnorm_clamp": (
        "clamp((acc + bias - mean) * rsqrt(variance + eps) * gamma + beta, low, high)",
        "bias mean variance gamma beta",
        "eps low high",
    ),
}
STOCK_FUSIONS = tuple(_STOCK)


def stock_fusion(name: str) -> Fusion:
    out, tensors, scalars = _STOCK[name]
    return Fusion(out, tensors=tensors.split(), scalars=scalars.split())
