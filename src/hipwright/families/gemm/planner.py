"""Plans a GEMM: reduces any shapes and strides to one batch of matrices, and picks its kernel."""

import numpy as np

from hipwright.errors import ArgumentError
from hipwright.families.shared.cost import Estimator, Work, packing_cycles, row_alignment, traffic
from hipwright.families.shared.epilogue import Formulas, fused_input, launch_map
from hipwright.families.shared.helpers import MAX_EXTENT, check_extent
from hipwright.families.shared.matrices import Side, problem_of
from hipwright.families.shared.options import Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.selection import Solution, kernels_for, select
from hipwright.families.shared.signature import layout_columns, signature
from hipwright.families.shared.tiled import launch_tiled
from hipwright.runtime.index import Kernel
from hipwright.runtime.schedule import Schedule
from hipwright.runtime.structs import Scalar
from hipwright.runtime.view import View


def result_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    if not a or not b:
        raise ArgumentError("a and b need at least one axis each.")
    if a[-1] != b[-min(len(b), 2)]:
        raise ArgumentError(
            f"a is {a} and b is {b}: a's columns must match b's rows. Is a transpose missing?"
        )
    try:
        batch = np.broadcast_shapes(a[:-2], b[:-2])
    except ValueError:
        raise ArgumentError(
            f"a is {a} and b is {b}: their leading axes do not broadcast."
        ) from None
    return (*batch, *a[-2:-1], *b[-1:] * (len(b) > 1))


def against_output(name: str, view: View, shape: tuple[int, ...]) -> View:
    """Broadcasts C, a scale or an operand. A 1D scale_a is the exception: it runs down the rows."""
    if name.startswith("scale_a") and len(view.shape) == 1 and len(shape) > 1:
        view = view.with_axis(1)
    return view.broadcast(shape, name)


def check_out(name: str, out: View | None, shape: tuple[int, ...]) -> None:
    if out and out.shape != shape:
        raise ArgumentError(f"{name} has the shape {out.shape}, and the result has {shape}.")


def plan_gemm(
    schedule: Schedule, views: dict[str, View], scalars: dict[str, Scalar], options: Options
) -> None:
    a, b = views["a"], views["b"]
    shape = result_shape(a.shape, b.shape)
    check_out("out", views.get("out"), shape)
    kernels = kernels_for(schedule, "gemm", a.dtype, b.dtype)
    formulas = Formulas(schedule, "gemm", views, scalars, options)
    out = schedule.output(views.get("out"), shape, formulas.output_dtype(a.dtype, views.get("out")))

    def as_matrices(view: View) -> View:
        """Puts back the axes that a 1D operand drops from the result."""
        view = view.with_axis(-1) if len(b.shape) == 1 else view
        return view.with_axis(-2) if len(a.shape) == 1 else view

    shaped = {"out": as_matrices(out)}
    for name in formulas.of_output().arrays:
        scales = name in ("scale_a", "scale_b") and len(views[name].shape) == 1
        view = against_output(name, views[name], shaped["out"].shape if scales else shape)
        shaped[name] = view if scales else as_matrices(view)
    if not out.size:
        return

    packer = Packer(schedule)
    batch_shape = shaped["out"].shape[:-2]
    counts = (len(batch_shape), 1, 1)
    operands = None
    if options.multiplies and a.shape[-1]:
        left = fused_input(
            packer, formulas.of_input("a"), a, lambda name: views[name].broadcast(a.shape, name)
        )
        right = fused_input(
            packer,
            formulas.of_input("b"),
            b,
            lambda name: views[name].broadcast(b.shape, name),
            -min(len(b.shape), 2),
        )
        left = left.with_axis(0) if len(a.shape) == 1 else left
        right = right.with_axis(0) if len(b.shape) == 1 else right.transposed()
        left, right = (v.broadcast((*batch_shape, *v.shape[-2:]), "") for v in (left, right))
        if _folds(left, right, shaped):
            counts = (0, len(batch_shape) + 1, 1)
            right = right.laid_out((*[1] * len(batch_shape), *right.shape[-2:]), right.strides)
        operands = packer.merged(left, *counts), packer.merged(right, *counts)

    written, stand_in = packer.writable(shaped["out"], *counts)
    matrices = {
        name: packer.merged(view, *counts) for name, view in shaped.items() if name != "out"
    } | {"out": written}
    for what, count in zip(("batches", "rows", "columns"), written.shape, strict=True):
        check_extent(what, count)
    if operands is None:
        launch_map(packer, formulas.of_output(product=False), matrices)
    else:
        _multiply(packer, kernels, formulas, *operands, matrices)
    packer.copy_back(stand_in, shaped["out"])


def _folds(a: View, b: View, shaped: dict[str, View]) -> bool:
    """Whether a batch that shares one B can run as one tall matrix."""
    rows = len(a.shape) - 1
    merged = [view.merged(rows, 1) for view in (a, *shaped.values())]
    return not any(b.byte_strides[:-2]) and all(
        view and view.shape[0] <= MAX_EXTENT for view in merged
    )


def _multiply(
    packer: Packer,
    kernels: list[Kernel],
    formulas: Formulas,
    a: View,
    b: View,
    matrices: dict[str, View],
) -> None:
    """`a` is (batch, M, K) and `b` is (batch, N, K)."""
    schedule, options, out = packer.schedule, formulas.options, matrices["out"]
    if out.strides[1] == 1 != out.strides[2] and min(out.shape[1:]) > 1 and a.dtype == b.dtype:
        # A column-major result is the row-major result of the transposed problem.
        a, b, matrices = b, a, {name: view.transposed() for name, view in matrices.items()}
    formula = formulas.start_output(packer, matrices)
    batch, m, n = matrices["out"].shape
    k = check_extent("elements along K", a.shape[2])
    work = Work(
        batch,
        m,
        n,
        k,
        a.dtype.size,
        traffic((a, b, *matrices.values())),
        formula.steps,
        row_alignment((a, b)),
    )

    def sides(kernel: Kernel) -> tuple[Side, Side]:
        return Side.both(schedule.device, kernel, kernel.traits["layouts"][0])

    def judge(kernel: Kernel, options: Options) -> Solution:
        of_a, of_b = sides(kernel)
        if refusal := of_a.refusal(a) or of_b.refusal(b):
            return Solution(kernel, refusal)
        packing = packing_cycles(schedule.device, of_a.bytes_to_pack(a) + of_b.bytes_to_pack(b))
        return Estimator(schedule.device, kernel, work).solution(options, packing)

    columns = {"batch": batch * (batch > 1), **layout_columns(a, b, matrices["out"])}
    name = signature("gemm", formulas, a, b, matrices, m=m, n=n, k=k, **columns)
    solution = select(schedule, kernels, judge, options, name)
    launch_tiled(
        packer,
        solution,
        problem_of(packer, sides(solution.kernel), a, b),
        formula,
        matrices,
        options,
    )
