"""A problem as one line of text: the key of a tuning table, and a line of a workload's log.

It has the columns of a problem file, and leaves out those that have their defaults.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from hipwright.families.shared.epilogue import Formulas
from hipwright.fusion.definition import STOCK_FUSIONS
from hipwright.runtime.view import View


def by_axis(sizes: Iterable[int]) -> str:
    return "x".join(map(str, sizes))


def signature(
    form: str, formulas: Formulas, a: View, b: View, tensors: Mapping[str, View], **columns: object
) -> str:
    """`tensors` are the output, and what the epilogue reads."""
    fusion = formulas.options.fusion if formulas.options.fusion in STOCK_FUSIONS else None
    c = tensors.get("c")
    adds_bias = not fusion and c is not None and len(c.extent) < c.size * c.dtype.size
    words = {
        "a": a.dtype.kind,
        "b": b.dtype.kind,
        "out": tensors["out"].dtype.kind,
        **columns,
        "beta": int(c is not None and not adds_bias),
        "scales": int(bool(formulas.given & {"scale_a", "scale_b"})),
        "fusion": "bias" if adds_bias else fusion,
    }
    return " ".join([form, *(f"{name}={value}" for name, value in words.items() if value)])


def _storage(matrices: View) -> tuple[str, int]:
    """Row- or column-major, and the leading dimension unless it is tight."""
    (*_, rows, cols), (*_, down, along) = matrices.shape, matrices.strides
    if cols == 1 or along == 1 or (down != 1 and rows > 1):
        return "r", down * (rows > 1 and down > cols)
    return "c", along * (along > rows)


def layout_columns(a: View, b: View, out: View) -> dict[str, Any]:
    """`b` is (batch, N, K)."""
    orders, leading = zip(*map(_storage, (a, b.transposed(), out)), strict=True)
    return {"layout": "".join(orders), **dict(zip(("lda", "ldb", "ldc"), leading, strict=True))}
