"""Turns alpha, scales, C and a fusion into programs, and arrays into the tensors that they read."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from hipwright import dtypes
from hipwright.dtypes import BF16, FP32, INT8, INT32, INT64, Dtype
from hipwright.errors import ArgumentError, DtypeError, NoKernelError, suggestion
from hipwright.families.shared.arguments import (
    VECTOR,
    Divisor,
    MapArguments,
    Problem,
    Program,
    Tensor,
    Type,
)
from hipwright.families.shared.helpers import HELPER_THREADS, ceil_div, check_extent, helper_kernel
from hipwright.families.shared.options import OPERAND, Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.passes import passes_of
from hipwright.families.shared.selection import check_encoding
from hipwright.fusion.definition import NO_FUSION, STOCK_FUSIONS, Fusion, stock_fusion
from hipwright.fusion.expression import Call, Node, names_in
from hipwright.fusion.program import ACCUMULATOR, MAX_STEPS, Op, Step, compile_steps
from hipwright.runtime.index import Kernel
from hipwright.runtime.schedule import Schedule
from hipwright.runtime.structs import Scalar
from hipwright.runtime.view import View

_TERMS_AT_ONCE = 6  # that a lane of map.hip loads


class Formula(NamedTuple):
    """A program, and the names of the arrays that it reads, in the order of its tensors."""

    steps: list[Step]
    arrays: list[str]
    atomic: bool = False

    def tensors(self, schedule: Schedule, views: Mapping[str, View]) -> list[Tensor]:
        out, *others = (tensor_of(schedule, name, views[name]) for name in ("out", *self.arrays))
        return [out._replace(vectors=out.vectors and not self.atomic), *others]

    def ending(
        self, schedule: Schedule, problem: Problem, views: Mapping[str, View], kernel: Kernel
    ) -> Problem:
        """The problem with its output and operands."""
        tensors, passes = self.tensors(schedule, views), None
        rank = len(views["out"].shape)
        matrices = (views[name].merged(1, rank - 2, 1) for name in ("out", *self.arrays))
        if not self.atomic and all(
            rows and rows.byte_strides[1] == tensor.row_stride
            for rows, tensor in zip(matrices, tensors, strict=True)
        ):
            passes = passes_of(self.steps, tensors, problem.n, str(kernel.dtype))
        return problem._replace(tensors=tensors, passes=passes)

    def program(self, tensors: Sequence[Tensor]) -> Program:
        streamed = (i for i, t in enumerate(tensors) if i and t.vectors and t.row_stride)
        last_slot = max((s.position for s in self.steps if s.op == Op["keep"]), default=0)
        return Program(
            len(self.steps),
            last_slot.bit_length(),
            self.atomic,
            sum(1 << i for i in streamed),
            self.steps,
        )


class Formulas:
    """All the arithmetic of one call, other than the product."""

    def __init__(
        self,
        schedule: Schedule,
        family: str,
        arrays: Collection[str],
        scalars: Mapping[str, Scalar],
        options: Options,
    ) -> None:
        options.check()
        self.schedule, self.arrays, self.scalars, self.options = schedule, arrays, scalars, options
        self.given = {*arrays, *scalars}
        self.fusion = _find_fusion(schedule, family, options.fusion)
        wanted = [*self.fusion.tensors, *self.fusion.scalars]
        operands = {name.removeprefix(OPERAND) for name in self.given if name.startswith(OPERAND)}
        if operands != set(wanted):
            takes = (
                f"The fusion takes the operands {', '.join(wanted)}"
                if wanted
                else "Without a fusion there are no operands"
            )
            raise ArgumentError(
                f"{takes}, but the call gives {', '.join(sorted(operands)) or 'none'}."
            )

    def of_input(self, which: str) -> Formula | None:
        """The fusion of operand "a" or "b", which is its own first tensor."""
        tree = self.fusion.trees[which]
        return (
            None
            if tree == which
            else self._compile(_substitute(tree, lambda n: n if n == which else OPERAND + n))
        )

    def of_output(self, product: bool = True, addend: bool = True) -> Formula:
        """fusion(alpha * scale_a * scale_b * product + beta * c), with either term left out."""
        terms: list[Node] = []
        if product:
            terms.append(ACCUMULATOR)
            for factor in ("scale_a", "scale_b", "alpha"):
                if factor in self.given:
                    terms[0] = Call("multiply", (terms[0], factor))
        if addend and "c" in self.given:
            terms.append(Call("multiply", ("c", "beta")) if "beta" in self.given else "c")
        start = Call("add", tuple(terms)) if len(terms) == 2 else terms[0] if terms else ACCUMULATOR
        fused = _substitute(
            self.fusion.trees["out"], lambda n: n if n == ACCUMULATOR else OPERAND + n
        )
        return self._compile(start, fused)

    def _compile(self, *trees: Node) -> Formula:
        """Each tree's result is the next one's accumulator."""
        used = dict.fromkeys(name for tree in trees for name in names_in(tree))
        arrays = [name for name in used if name != ACCUMULATOR and name not in self.scalars]
        positions = {name: position for position, name in enumerate(arrays, 1)}
        steps = [step for tree in trees for step in compile_steps(tree, positions, self.scalars)]
        if len(steps) > MAX_STEPS:
            raise ArgumentError(
                f"With its scales and c, the fusion takes {len(steps)} steps and the limit is "
                f"{MAX_STEPS}. Simplify it."
            )
        return Formula(steps, arrays)

    def output_dtype(self, operand: Dtype, out: View | None) -> Dtype:
        asked = self.options.out_dtype
        encoding = self.schedule.device.target_id.target.fp8
        dtype = None if asked is None else dtypes.resolve(dtypes.canonical_name(asked), encoding)
        if out and dtype and out.dtype != dtype:
            raise DtypeError(f"out is {out.dtype} and out_dtype is {dtype}. Leave out_dtype out.")
        exact = operand == INT8 and not self.of_output().steps
        dtype = (
            out.dtype
            if out
            else dtype or default_output(operand, exact and not self.options.fusion)
        )
        if dtype == INT64 or (dtype == INT32 and not exact):
            raise DtypeError(
                f"The output cannot be {dtype}. int32 is for a plain product of int8; "
                "alpha, scales, c and fusions work in fp32, so ask for that."
            )
        check_encoding(self.schedule, "The output", dtype)
        if self.options.reduction == "atomic" and (
            dtype != FP32 or self.fusion.trees["out"] != ACCUMULATOR
        ):
            raise ArgumentError(
                "Atomic reduction adds parts into the output, so it needs fp32 output and no "
                "output fusion. Leave reduction= out."
            )
        return dtype

    def start_output(self, packer: Packer, views: Mapping[str, View]) -> Formula:
        """The matrix kernel's formula. Atomic adds need beta * c, or zeros, written first."""
        if self.options.reduction != "atomic":
            return self.of_output()
        launch_map(packer, self.of_output(product=False), views)
        return self.of_output(addend=False)._replace(atomic=True)


def default_output(operand: Dtype, exact: bool) -> Dtype:
    return (INT32 if exact else FP32) if operand == INT8 else BF16 if operand.encoding else operand


def _substitute(node: Node, rename: Callable[[str], str]) -> Node:
    if isinstance(node, Call):
        return Call(
            node.function, tuple(_substitute(argument, rename) for argument in node.arguments)
        )
    return rename(node) if isinstance(node, str) else node


def _find_fusion(schedule: Schedule, family: str, fusion: str | Fusion | None) -> Fusion:
    if fusion is None or isinstance(fusion, Fusion):
        return fusion or NO_FUSION
    if fusion in STOCK_FUSIONS:
        return stock_fusion(fusion)
    built = schedule.library.fusions(family)
    if fusion in built:
        return Fusion(**built[fusion])
    raise NoKernelError(
        f"The {family} kernels for {schedule.device} have no fusion '{fusion}'. "
        f"{suggestion(str(fusion), [*built, *STOCK_FUSIONS])} To add it, define "
        f"[fusions.{fusion}] in "
        f'the recipe and put fusions = ["{fusion}"] in its {family} entry, '
        "or pass a hipwright.Fusion."
    )


def tensor_of(schedule: Schedule, name: str, view: View) -> Tensor:
    """From a view of (batch, row, column) or of (batch, image, pixel, column)."""
    if view.dtype == INT64:
        raise DtypeError(
            f"{name} is int64, which a kernel cannot compute with. Convert it to float32."
        )
    check_encoding(schedule, name, view.dtype)
    view = view if len(view.shape) == 4 else view.with_axis(1)
    batch, image, row, column = view.byte_strides
    return Tensor(
        view.address,
        batch,
        image,
        row,
        column,
        Type[view.dtype.kind],
        view.has_aligned_rows and view.dtype.size > 1,
    )


def launch_map(
    packer: Packer, formula: Formula, views: Mapping[str, View], terms: View | None = None
) -> None:
    """Runs a formula on the sum of `terms`, which has several batches for each; or on zero."""
    tensors = formula.tensors(packer.schedule, views)
    batch, *rows, columns = views["out"].shape
    images, pixels = (1, *rows)[-2:]
    per_row = ceil_div(columns, VECTOR)
    vectors = check_extent("vectors of output", batch * images * pixels * per_row)
    count = terms.shape[0] // batch if terms else 0
    waves = HELPER_THREADS // packer.schedule.device.target_id.target.wave_size
    sharers_log2 = (min(ceil_div(max(count, 1), _TERMS_AT_ONCE), waves) - 1).bit_length()
    arguments = MapArguments(
        vectors,
        Divisor.of(per_row),
        Divisor.of(pixels),
        Divisor.of(images),
        columns,
        terms and tensor_of(packer.schedule, "terms", terms),
        count,
        sharers_log2,
        tensors,
        formula.program(tensors),
    )
    packer.flush()
    each = HELPER_THREADS >> sharers_log2
    packer.schedule.launch(
        helper_kernel(packer.schedule, "map"), ceil_div(vectors, each), arguments
    )


def fused_input(
    packer: Packer,
    formula: Formula | None,
    operand: View,
    aligned: Callable[[str], View],
    innermost: int = -1,
) -> View:
    """The operand after its fusion, rounded to its own dtype.

    One pass costs less than evaluating it in the K loop, once for every tile that reads it.
    `aligned` gives each array of the formula, broadcast to the operand's shape.
    """
    if formula is None or not operand.size:
        return operand
    rank, schedule = len(operand.shape), packer.schedule
    order = [axis for axis in range(rank) if axis != innermost % rank] + [innermost % rank]
    result = schedule.scratch(operand.permuted(*order).shape, operand.dtype)
    counts = (0, min(rank - 1, 1), max(rank - 2, 0), 1)
    views = {"out": result} | {name: aligned(name).permuted(*order) for name in formula.arrays}
    merged = {name: packer.merged(view, *counts) for name, view in views.items()}
    launch_map(packer, formula, merged)
    return result.permuted(*map(order.index, range(rank)))
