import ast

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from properties import quick
from support import integers, product, reals

import hipwright as hw
from hipwright.fusion.expression import FUNCTIONS, parse
from hipwright.fusion.reference import evaluate

NAMES = ["acc", "d", "bias", "s"]


def compounds(inner):
    calls = [
        st.lists(inner, min_size=count, max_size=count).map(
            lambda arguments, name=name: f"{name}({', '.join(arguments)})"
        )
        for name, count in FUNCTIONS.items()
    ]
    binary = st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner)
    return st.sampled_from(
        [binary] * 5
        + [st.one_of(calls)] * 2
        + [inner.map("(-{})".format), inner.map("({}**2)".format)]
    ).flatmap(lambda strategy: strategy)


expressions = st.recursive(st.sampled_from([*NAMES, "acc", "2", "0.75"]), compounds, max_leaves=14)


@quick
@given(expressions, expressions)
def test_the_kernels_program_agrees_with_the_reference(sim, left, right):
    text = f"{left} - {right}"
    a, b = integers(5, 16) / 4, integers(16, 8) / 8
    values = {"d": reals(5, 8, dtype="f4"), "bias": reals(8, dtype="f4"), "s": -1.25}
    used = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
    operands = {name: value for name, value in values.items() if name in used}
    try:
        fusion = hw.Fusion(text, tensors=operands.keys() - {"s"}, scalars=operands.keys() & {"s"})
    except hw.ArgumentError as error:
        assume("steps" not in str(error) and "intermediate" not in str(error))
        raise
    result = hw.gemm(a, b, fusion=fusion, operands=operands, out_dtype="fp32", device=sim)
    expected = evaluate(fusion.trees["out"], values | {"acc": product(a, b)})
    # Next to a pole or a cancellation fp32 may be far off, and a wrong program is so everywhere.
    tame = np.broadcast_to(np.abs(expected) < 1e4, result.shape)
    assume(tame.any())
    assert np.isclose(result, expected, rtol=1e-3, atol=1e-4)[tame].mean() > 0.9


def test_the_reference_keeps_pythons_precedence():
    text = "-acc**2 - d / s / 2 + clamp(rsqrt(s) - 1, -0.25, inf) * relu(d - acc)"
    assert evaluate(parse(text, NAMES), {"acc": 3, "d": 8, "s": 4}) == -9 - 1 - 0.25 * 5


@quick
@given(
    st.lists(st.sampled_from([*NAMES, *FUNCTIONS, *"()+-*/,.[]= 1e9j'\\\0"]) | st.text(max_size=2))
)
def test_any_text_is_refused_or_can_be_evaluated(pieces):
    try:
        tree = parse("".join(pieces), NAMES)
    except hw.ArgumentError:
        return
    assert evaluate(tree, dict.fromkeys(NAMES, 1.0)).dtype == np.float64


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"out": "__import__('os')"}, "not allowed"),
        ({"out": "acc.real"}, "not allowed"),
        ({"out": "acc if acc else 1"}, "not allowed"),
        ({"out": "acc ** 3"}, "not allowed"),
        ({"out": "acc * 1e39"}, "not allowed"),
        ({"out": "rellu(acc)"}, "Did you mean 'relu'"),
        ({"out": "clamp(acc, 1)"}, "takes 3"),
        ({"out": "acc +"}, "not an expression"),
        ({"out": "abs(" * 40 + "acc" + ")" * 40}, "nest 32 deep"),
        ({"out": "acc" + " " * 1000}, "1000 characters"),
        ({"out": "acc" + " + tanh(acc)" * 25}, "steps"),
        ({"out": None}, "text"),
        ({"a": "acc"}, "'acc' is not one of"),
        ({"tensors": ["bias"]}, "uses 'bias'"),
        ({"out": "acc + exp", "tensors": ["exp"]}, "taken"),
        ({"tensors": list("cdefghijk")}, "8 tensors"),
    ],
)
def test_refusals(arguments, complaint):
    with pytest.raises(hw.ArgumentError, match=complaint):
        hw.Fusion(**arguments)
