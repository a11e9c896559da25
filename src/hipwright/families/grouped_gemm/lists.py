"""Plans a list of problems, each with its own sizes and strides."""

import re
from itertools import accumulate
from typing import NamedTuple

from hipwright.dtypes import FP32
from hipwright.errors import ArgumentError, DtypeError
from hipwright.families.gemm.planner import against_output, check_out, result_shape
from hipwright.families.grouped_gemm.arguments import Span
from hipwright.families.grouped_gemm.launch import (
    Table,
    choose,
    launch_groups,
    sides_of,
)
from hipwright.families.shared.cost import Work, traffic
from hipwright.families.shared.epilogue import Formula, Formulas, fused_input
from hipwright.families.shared.helpers import ceil_div, check_extent
from hipwright.families.shared.matrices import problem_of
from hipwright.families.shared.options import Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.selection import kernels_for
from hipwright.families.shared.signature import by_axis, layout_columns, signature
from hipwright.runtime.schedule import Schedule
from hipwright.runtime.structs import F32, Scalar
from hipwright.runtime.view import View

_LISTED = re.compile(r"(.*)\[(\d+)\]")


class _Number(NamedTuple):
    value: F32


class _Group(NamedTuple):
    a: View  # (1, M, K)
    b: View  # (1, N, K)
    tensors: dict[str, View]


def _by_group(
    schedule: Schedule, views: dict[str, View], scalars: dict[str, Scalar], groups: int
) -> dict[str, list[View]]:
    """Each array of the call, for each group. A list of numbers becomes a table on the device."""
    listed = {name: scalar for name, scalar in scalars.items() if _LISTED.fullmatch(name)}
    if listed:
        table = schedule.table([_Number(scalar) for scalar in listed.values()])
        views = views | {
            name: View(table._replace(offset=table.offset + 4 * i), (), (), FP32, False)
            for i, name in enumerate(listed)
        }
    numbered: dict[str, dict[int, View]] = {}
    for name, view in views.items():
        if item := _LISTED.fullmatch(name):
            numbered.setdefault(item[1], {})[int(item[2])] = view
        else:
            numbered[name] = dict.fromkeys(range(groups), view)
    found = {name: [own[number] for number in sorted(own)] for name, own in numbered.items()}
    for name, own in found.items():
        if len(own) != groups or (name == "out" and name in views):
            raise ArgumentError(
                f"{name} must be a list with an array for each of the {groups} groups."
            )
    for name in ("a", "b", "out"):
        if len({view.dtype for view in found.get(name, ())}) > 1:
            raise DtypeError(f"The arrays of {name} differ in dtype. Make one call for each dtype.")
    return found


def _group(packer: Packer, formulas: Formulas, formula: Formula, own: dict[str, View]) -> _Group:
    a, b, out = own["a"], own["b"], own["out"]
    tensors = {
        name: against_output(name, own[name], out.shape).with_axis(0)
        for name in ("out", *formula.arrays)
    }
    if formulas.options.multiplies and out.size:
        a = fused_input(
            packer, formulas.of_input("a"), a, lambda name: own[name].broadcast(a.shape, name)
        )
        b = fused_input(
            packer, formulas.of_input("b"), b, lambda name: own[name].broadcast(b.shape, name), 0
        )
    else:
        a, b = a.laid_out((a.shape[0], 0), (0, 0)), b.laid_out((0, b.shape[1]), (0, 0))
    return _Group(a.with_axis(0), b.transposed().with_axis(0), tensors)


def plan_list(
    schedule: Schedule,
    views: dict[str, View],
    scalars: dict[str, Scalar],
    settings: tuple[int, Options],
) -> None:
    count, options = settings
    options.check_grouped()
    arrays = _by_group(schedule, views, scalars, count)
    a_dtype = arrays["a"][0].dtype
    kernels = kernels_for(schedule, "grouped_gemm", a_dtype, arrays["b"][0].dtype)
    shared_scalars = {
        name: scalar for name, scalar in scalars.items() if not _LISTED.fullmatch(name)
    }
    formulas = Formulas(schedule, "grouped_gemm", arrays, shared_scalars, options)
    dtype = formulas.output_dtype(a_dtype, arrays["out"][0] if "out" in arrays else None)
    formula = formulas.of_output(product=options.multiplies)

    packer, groups = Packer(schedule), []
    for number in range(count):
        own = {name: each[number] for name, each in arrays.items()}
        try:
            if (len(own["a"].shape), len(own["b"].shape)) != (2, 2):
                raise ArgumentError(
                    f"a and b must be matrices, not {own['a'].shape} and {own['b'].shape}."
                )
            shape = result_shape(own["a"].shape, own["b"].shape)
            check_extent("elements along one axis", max(*shape, own["a"].shape[1]))
            check_out("out", own.get("out"), shape)
            own["out"] = schedule.output(own.get("out"), shape, dtype)
            groups += [_group(packer, formulas, formula, own)] * bool(own["out"].size)
        except ArgumentError as error:
            raise type(error)(f"Group {number}: {error}") from None
    if not groups:
        return

    sizes = [(group.a.shape[1], *group.b.shape[1:]) for group in groups]

    def tiles(tile_m: int, tile_n: int) -> list[int]:
        return [ceil_div(m, tile_m) * ceil_div(n, tile_n) for m, n, _ in sizes]

    # The sizes that a typical output element sees.
    area = sum(m * n for m, n, _ in sizes)
    m, n, k = (
        max(sum(size[0] * size[1] * size[axis] for size in sizes) // area, 1) for axis in range(3)
    )
    moved = traffic(
        view for group in groups for view in (group.a, group.b, *group.tensors.values())
    )
    typical = Work(len(groups), m, n, k, a_dtype.size, moved, formula.steps)
    pairs = [(group.a, group.b) for group in groups if group.a.size]
    a, b, tensors = groups[0]
    layout, listed = layout_columns(a, b, tensors["out"])["layout"], ",".join(map(by_axis, sizes))
    name = signature("list", formulas, a, b, tensors, sizes=listed, layout=layout) if pairs else ""
    solution = choose(schedule, kernels, pairs, typical, lambda *t: sum(tiles(*t)), options, name)

    # The longest tiles go first, so that the last wave is of short ones.
    order = sorted(range(len(groups)), key=lambda i: -sizes[i][2])
    sides, counts = sides_of(schedule, solution.kernel), tiles(*solution.kernel.traits["tile"][:2])
    problems = [
        formula.ending(
            schedule, problem_of(packer, sides, *groups[i][:2]), groups[i].tensors, solution.kernel
        )
        for i in order
    ]
    packer.flush()
    starts = list(accumulate((counts[i] for i in order), initial=0))
    spans = schedule.table([Span(check_extent("tiles", start), 0) for start in starts])
    table = Table(len(groups), starts[-1], spans, problems=schedule.table(problems))
    launch_groups(schedule, solution, table, formula.program(problems[0].tensors), options)
