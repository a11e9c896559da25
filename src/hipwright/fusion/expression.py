"""The one parser of fusion expressions. Its tree feeds both the kernels and the reference."""

import ast
import math
from collections.abc import Collection
from typing import NamedTuple

from hipwright.errors import ArgumentError, suggestion

MAX_CHARACTERS = 1000
MAX_DEPTH = 32
UNARY = ("abs", "erf", "exp", "gelu", "gelu_tanh", "log", "sigmoid", "silu", "sqrt", "tanh")
FUNCTIONS = dict.fromkeys((*UNARY, "relu", "rsqrt"), 1) | {"min": 2, "max": 2, "clamp": 3}
_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_LARGEST_FP32 = 3.4028234e38


class Call(NamedTuple):
    function: str  # one of UNARY, "square", "min", "max" or an operator's name
    arguments: tuple["Node", ...]


Node = Call | str | float


def parse(text: str, names: Collection[str]) -> Node:
    """Parse arithmetic over `names`, numbers and FUNCTIONS. Nothing else is accepted."""
    if not isinstance(text, str):
        raise ArgumentError(f"An expression is text, such as 'relu(acc)', not {text!r}.")
    if len(text) > MAX_CHARACTERS:
        raise ArgumentError(f"An expression may have {MAX_CHARACTERS} characters, not {len(text)}.")
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval")
    except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
        raise ArgumentError(f"{text!r} is not an expression: {error.args[0]}.") from None
    return _convert(tree.body, names, MAX_DEPTH)


def names_in(node: Node) -> list[str]:
    """Every use of a name, repeats included."""
    if isinstance(node, Call):
        return [name for argument in node.arguments for name in names_in(argument)]
    return [node] if isinstance(node, str) else []


def _convert(node: ast.expr, names: Collection[str], depth: int) -> Node:
    if depth == 0:
        raise ArgumentError(f"An expression may nest {MAX_DEPTH} deep. Simplify it.")

    def inner(child: ast.expr) -> Node:
        return _convert(child, names, depth - 1)

    match node:
        case ast.Constant(int() | float() as value) if abs(value) <= _LARGEST_FP32:
            return float(value)
        case ast.Name(name) if name in names:
            return name
        case ast.Name("inf"):
            return math.inf
        case ast.Name(name):
            raise ArgumentError(
                f"'{name}' is not one of the fusion's tensors or scalars. {suggestion(name, names)}"
            )
        case ast.UnaryOp(ast.UAdd(), operand):
            return inner(operand)
        case ast.UnaryOp(ast.USub(), operand):
            negated = inner(operand)
            return -negated if isinstance(negated, float) else Call("multiply", (negated, -1.0))
        case ast.BinOp(base, ast.Pow(), ast.Constant(2)):
            return Call("square", (inner(base),))
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return Call(_OPERATORS[type(operator)], (inner(left), inner(right)))
        case ast.Call(ast.Name(function), arguments, []):
            return _call(function, tuple(map(inner, arguments)))
    raise ArgumentError(
        f"'{ast.unparse(node)}' is not allowed in a fusion. Use + - * /, ** 2, fp32 numbers "
        f"and the functions {', '.join(FUNCTIONS)}."
    )


def _call(function: str, arguments: tuple[Node, ...]) -> Node:
    if function not in FUNCTIONS:
        raise ArgumentError(f"Unknown function '{function}'. {suggestion(function, FUNCTIONS)}")
    if len(arguments) != FUNCTIONS[function]:
        raise ArgumentError(
            f"{function} takes {FUNCTIONS[function]} argument(s), not {len(arguments)}."
        )
    match function:
        case "relu":
            return Call("max", (*arguments, 0.0))
        case "rsqrt":
            return Call("reciprocal", (Call("sqrt", arguments),))
        case "clamp":
            return Call("min", (Call("max", arguments[:2]), arguments[2]))
    return Call(function, arguments)
