"""Turns an expression into the steps that kernels run on each output, in fp32.

The machine has one running value, which starts as the accumulator, and SLOTS places to keep
others. Programs are kernel arguments, so a fusion adds no kernel and no text to any C++.
"""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from hipwright.errors import ArgumentError
from hipwright.fusion.expression import UNARY, Call, Node, names_in
from hipwright.runtime.structs import F32, U8, Scalar

MAX_STEPS = 48
SLOTS = 4
ACCUMULATOR = "acc"

# Those before `keep` take an operand.
Op = IntEnum(  # type: ignore[misc]
    "Op",
    ["take", "add", "multiply", "divide", "min", "max", "keep", "reciprocal", "square", *UNARY],
    start=0,
)


class Source(IntEnum):
    one = 0
    tensor = 1
    slot = 2


class Step(NamedTuple):
    """value = op(value, factor * operand)"""

    op: U8
    source: U8 = Source.one
    position: U8 = 0  # of the tensor or the slot
    factor: F32 = 1.0


def compile_steps(
    tree: Node, tensors: Mapping[str, int], scalars: Mapping[str, Scalar], limit: int = MAX_STEPS
) -> list[Step]:
    """Steps that leave `tree` in the running value. `tensors` gives each one's position."""
    compiler = _Compiler(tensors, scalars, names_in(tree).count(ACCUMULATOR))
    compiler.evaluate(tree)
    if len(compiler.steps) > limit:
        raise ArgumentError(
            f"The expression takes {len(compiler.steps)} steps and the limit is {limit}. "
            "Simplify it."
        )
    return compiler.steps


def _slots_needed(node: Node) -> int:
    if not isinstance(node, Call):
        return -1
    needs = [_slots_needed(argument) for argument in node.arguments]
    return max(0, *needs, min(needs) + 1 if len(needs) == 2 else 0)


class _Compiler:
    def __init__(
        self, tensors: Mapping[str, int], scalars: Mapping[str, Scalar], accumulator_uses: int
    ) -> None:
        self.tensors, self.scalars = tensors, scalars
        self.accumulator_uses = accumulator_uses
        self.accumulator_slot: int | None = None
        self.free_slots = list(range(SLOTS))
        self.steps: list[Step] = []

    def evaluate(self, node: Node) -> None:
        if node == ACCUMULATOR and not self.steps:
            self.accumulator_uses -= 1
            self._keep_accumulator()
        elif not isinstance(node, Call):
            self._keep_accumulator()
            self._apply("take", node)
        elif len(node.arguments) == 1:
            self.evaluate(node.arguments[0])
            self.steps.append(Step(Op[node.function]))
        else:
            self._evaluate_binary(node.function, *node.arguments)

    def _evaluate_binary(self, function: str, left: Node, right: Node) -> None:
        def urgency(node: Node) -> tuple[int, bool]:
            slots = -1 if self._is_operand(node) else _slots_needed(node)
            return slots, ACCUMULATOR in names_in(node)

        if function == "subtract":
            function, right = "add", Call("multiply", (right, -1.0))
        swapped = urgency(right) > urgency(left)
        first, second = (right, left) if swapped else (left, right)
        self.evaluate(first)
        if not self._is_operand(second):
            slot = self._keep()
            self.evaluate(second)
            self.free_slots.insert(0, slot)
            if function == "divide" and not swapped:
                function = self._invert()
            self.steps.append(Step(Op[function], Source.slot, slot))
        else:
            self._apply(self._invert() if function == "divide" and swapped else function, second)

    def _invert(self) -> str:
        """The running value is the divisor: multiply by its reciprocal instead."""
        self.steps.append(Step(Op["reciprocal"]))
        return "multiply"

    def _factor(self, node: Node) -> float | Scalar | None:
        if isinstance(node, Call):
            return None
        return node if isinstance(node, float) else self.scalars.get(node)

    def _scaled_tensor(self, node: Node) -> tuple[str, float | Scalar] | None:
        if isinstance(node, Call) and node.function == "multiply":
            for name, other in (node.arguments, node.arguments[::-1]):
                factor = self._factor(other)
                if isinstance(name, str) and name in self.tensors and factor is not None:
                    return name, factor
        return None

    def _is_operand(self, node: Node) -> bool:
        return not isinstance(node, Call) or self._scaled_tensor(node) is not None

    def _apply(self, function: str, operand: Node) -> None:
        op = Op[function]
        if (factor := self._factor(operand)) is not None:
            self.steps.append(Step(op, factor=factor))
        elif operand == ACCUMULATOR:
            assert self.accumulator_slot is not None
            self.steps.append(Step(op, Source.slot, self.accumulator_slot))
            self.accumulator_uses -= 1
            if not self.accumulator_uses:
                self.free_slots.insert(0, self.accumulator_slot)
        else:
            name, factor = self._scaled_tensor(operand) or (str(operand), 1.0)
            self.steps.append(Step(op, Source.tensor, self.tensors[name], factor))

    def _keep_accumulator(self) -> None:
        if self.accumulator_uses and not self.steps:
            self.accumulator_slot = self._keep()

    def _keep(self) -> int:
        if not self.free_slots:
            raise ArgumentError(
                f"The expression needs more than {SLOTS} intermediate values at once. "
                "Factor it, or compute a part that does not use acc beforehand."
            )
        slot = self.free_slots.pop(0)
        self.steps.append(Step(Op["keep"], position=slot))
        return slot
