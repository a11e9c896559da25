"""Which programs Hopper runs as passes. One that is taken wrongly would give wrong results."""

import pytest

from hipwright.families.shared.arguments import Passes, Tensor, Type
from hipwright.families.shared.passes import passes_of
from hipwright.fusion.expression import parse
from hipwright.fusion.program import compile_steps


def tensor(row_stride, col_stride, type=Type.bf16, vectors=True):
    return Tensor(None, 0, 0, row_stride, col_stride, type, vectors)


OUT = tensor(128, 2)
OPERANDS = {
    "number": tensor(0, 0, Type.fp32),
    "rows": tensor(4, 0, Type.fp32),
    "bias": tensor(0, 2),
    "gate": tensor(128, 2),
    "other_type": tensor(128, 2, Type.fp16),
    "unaligned": tensor(130, 2, vectors=False),
    "backwards": tensor(0, -2),
    "far_apart": tensor(2**32, 0),
    "small": tensor(0, 1, Type.fp8),
}


def passes(expression, out=OUT, columns=64):
    used = [name for name in OPERANDS if name in expression]
    positions = {name: position for position, name in enumerate(used, 1)}
    steps = compile_steps(parse(expression, ["acc", *used]), positions, {})
    return passes_of(steps, [out, *(OPERANDS[name] for name in used)], columns, "bf16")


@pytest.mark.parametrize(
    ("expression", "scalings", "first_matrix"),
    [
        ("acc", 0, 0),
        ("acc * number * 2 * rows * 3", 2, 0),
        ("silu(acc + bias) * gate", 0, 2),
        ("relu(acc - gate)", 0, 1),
        ("2 * acc + 3 * gate", 1, 1),
    ],
)
def test_taken(expression, scalings, first_matrix):
    assert passes(expression) == Passes(True, scalings, first_matrix)


@pytest.mark.parametrize(
    "expression",
    [
        "tanh(acc)",
        "acc * acc",
        "acc / bias",
        "max(acc, bias)",
        "acc * (2 * gate)",
        *(f"acc + {name}" for name in list(OPERANDS)[4:]),
    ],
)
def test_left_to_the_program(expression):
    assert passes(expression) is None


def test_edges_must_suit_the_widest_access():
    assert passes("acc + bias", columns=63)
    assert not passes("acc + gate", columns=60)
    assert passes("acc", tensor(256, 4, Type.fp32), columns=62)
    assert not passes("acc", tensor(256, 4, Type.fp32), columns=63)
    assert not passes("acc", tensor(2, 128))
