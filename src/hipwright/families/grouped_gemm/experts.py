"""Plans the mixture-of-experts form. The offsets stay on the device: nothing here reads them."""

from hipwright.dtypes import INT32, INT64
from hipwright.errors import ArgumentError, DtypeError
from hipwright.families.gemm.planner import against_output, check_out
from hipwright.families.grouped_gemm.arguments import Span, SpansArguments
from hipwright.families.grouped_gemm.launch import (
    Table,
    choose,
    launch_groups,
    sides_of,
)
from hipwright.families.shared.arguments import Divisor
from hipwright.families.shared.cost import Work, traffic
from hipwright.families.shared.epilogue import Formulas, fused_input
from hipwright.families.shared.helpers import ceil_div, check_extent, helper_kernel
from hipwright.families.shared.matrices import problem_of
from hipwright.families.shared.options import Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.selection import kernels_for
from hipwright.families.shared.signature import layout_columns, signature
from hipwright.runtime.schedule import Schedule
from hipwright.runtime.structs import Scalar, layout_of
from hipwright.runtime.view import View


def _by_expert(name: str, view: View, shape: tuple[int, int, int]) -> View:
    """Broadcasts against (expert, token, column). scale_b, like B, starts with the expert."""
    if name == "scale_b" and len(view.shape) in (1, 2):
        view = view.with_axis(1) if len(view.shape) == 1 else view
        return view.with_axis(1).broadcast(shape, "scale_b, taken as (E, 1, N),")
    try:
        return against_output(name, view, shape)
    except ArgumentError as error:
        raise ArgumentError(
            f"{error} For one value or one row for each expert, pass (E, 1, 1) or (E, 1, N)."
        ) from None


def plan_experts(
    schedule: Schedule, views: dict[str, View], scalars: dict[str, Scalar], options: Options
) -> None:
    a, b, offsets = views["a"], views["b"], views["offsets"]
    if (
        len(a.shape) != 2
        or len(b.shape) != 3
        or a.shape[1] != b.shape[1]
        or offsets.shape != b.shape[:1]
    ):
        raise ArgumentError(
            f"Tokens, experts and offsets must be (T, K), (E, K, N) and (E,), not {a.shape}, "
            f"{b.shape} and {offsets.shape}."
        )
    if offsets.dtype not in (INT32, INT64):
        raise DtypeError(f"offsets is {offsets.dtype}. Convert it to int32 or int64.")
    (tokens, k), (experts, _, n) = a.shape, b.shape
    for what, count in (
        ("tokens", tokens),
        ("experts", experts),
        ("columns", n),
        ("elements along K", k),
    ):
        check_extent(what, count)
    options.check_grouped()
    check_out("out", views.get("out"), (tokens, n))
    kernels = kernels_for(schedule, "grouped_gemm", a.dtype, b.dtype)
    formulas = Formulas(schedule, "grouped_gemm", views, scalars, options)
    out = schedule.output(
        views.get("out"), (tokens, n), formulas.output_dtype(a.dtype, views.get("out"))
    )
    multiplies = bool(options.multiplies and k and experts)
    formula = formulas.of_output(product=multiplies)
    shaped = {"out": out.with_axis(0)} | {
        name: _by_expert(name, views[name], (experts, tokens, n)) for name in formula.arrays
    }
    if not out.size:
        return

    packer = Packer(schedule)
    if multiplies:
        a = fused_input(
            packer, formulas.of_input("a"), a, lambda name: views[name].broadcast(a.shape, name)
        )
        b = fused_input(
            packer, formulas.of_input("b"), b, lambda name: views[name].broadcast(b.shape, name), -2
        )
    else:
        a, b = a.laid_out((tokens, 0), (0, 0)), b.laid_out((1, 0, n), (0, 0, 0))
    pair = a.with_axis(0), b.transposed()
    busy = max(min(experts, tokens), 1)
    moved = traffic((a, *shaped.values())) + traffic([b]) * busy // max(experts, 1)
    typical = Work(
        busy,
        2 * ceil_div(tokens, busy),
        n,
        max(a.shape[1], 1),
        a.dtype.size,
        moved,
        formula.steps,
    )

    def likely_tiles(tile_m: int, tile_n: int) -> int:
        return max(tokens // tile_m + busy // 2, busy) * ceil_div(n, tile_n)

    layout = "r" + layout_columns(*pair, out)["layout"][1]
    sizes = {"tokens": tokens, "experts": experts, "n": n, "k": k, "layout": layout}
    name = signature("experts", formulas, a, b, shaped, **sizes) if multiplies else ""
    solution = choose(schedule, kernels, [pair] * multiplies, typical, likely_tiles, options, name)
    problem = formula.ending(
        schedule,
        problem_of(packer, sides_of(schedule, solution.kernel), *pair),
        shaped,
        solution.kernel,
    )
    packer.flush()

    tile_m, tile_n, _ = solution.kernel.traits["tile"]
    tiles_n = ceil_div(n, tile_n)
    spans = schedule.reserve((experts + 2) * layout_of(Span).size)
    arguments = SpansArguments(
        offsets.address,
        offsets.byte_strides[0],
        offsets.dtype.size,
        experts,
        tokens,
        Divisor.of(tile_m),
        tiles_n,
        spans,
    )
    schedule.launch(helper_kernel(schedule, "spans"), 1, arguments)
    table = Table(
        experts + 1, min(tokens // tile_m + experts + 1, tokens) * tiles_n, spans, shared=problem
    )
    launch_groups(schedule, solution, table, formula.program(problem.tensors), options)
