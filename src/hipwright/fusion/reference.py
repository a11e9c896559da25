"""Evaluates a fusion's tree with NumPy."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hipwright.fusion.expression import Call, Node

_erfc = np.vectorize(math.erfc, otypes=[float])


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": np.minimum,
    "max": np.maximum,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "gelu": lambda x: x * _erfc(-x / math.sqrt(2)) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
}


def evaluate(node: Node, values: Mapping[str, Any]) -> Any:
    """In float64."""
    if not isinstance(node, Call):
        return np.asarray(values[node] if isinstance(node, str) else node).astype(np.float64)
    function = _FUNCTIONS.get(node.function) or getattr(np, node.function)
    with np.errstate(all="ignore"):
        return function(*(evaluate(argument, values) for argument in node.arguments))
