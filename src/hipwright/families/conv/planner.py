"""Plans a convolution: checks its shapes, reads its layout from the strides, and picks a kernel."""

import math
from types import ModuleType

from hipwright.errors import ArgumentError
from hipwright.families.conv import depthwise, direct, halo, implicit
from hipwright.families.conv.problem import Convolution
from hipwright.families.conv.transposing import channels_last_output, transposing_cycles
from hipwright.families.conv.window import Sweep, Window, whole
from hipwright.families.gemm.planner import check_out
from hipwright.families.shared.epilogue import Formulas, fused_input, launch_map
from hipwright.families.shared.helpers import check_extent
from hipwright.families.shared.options import Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.selection import Solution, kernels_for, select
from hipwright.families.shared.signature import signature
from hipwright.runtime.index import Kernel
from hipwright.runtime.schedule import Schedule
from hipwright.runtime.structs import Scalar
from hipwright.runtime.view import View, dense_strides


class Shapes:
    """The input is (N, C, ...), (C, ...) or, for group-major layouts, (N, G, C / G, ...)."""

    def __init__(self, x: tuple[int, ...], w: tuple[int, ...], window: Window) -> None:
        self.rank = len(w) - 2
        self.leading = len(x) - self.rank
        if self.rank not in (1, 2, 3) or self.leading not in (1, 2, 3):
            raise ArgumentError(
                f"x is {x} and w is {w}. They must be (N, C, ...) and (K, C / groups, ...), with 1 "
                "to 3 spatial axes."
            )
        self.groups = groups = whole("groups", window.groups, 1)
        channels = (groups, w[1]) if self.leading == 3 else (groups * w[1],)
        self.batch = x[: min(self.leading - 1, 1)]
        if x[len(self.batch) : self.leading] != channels or w[0] % groups:
            raise ArgumentError(
                f"x is {x} and w is {w}, which do not make {groups} group(s): x must have "
                f"{groups * w[1]} channels, and the groups must divide w's {w[0]} outputs."
            )
        self.sweeps = window.sweeps(x[self.leading :], w[2:])
        self.outputs = (groups, w[0] // groups) if self.leading == 3 else (w[0],)
        self.result = (*self.batch, *self.outputs, *(sweep.output for sweep in self.sweeps))

    def by_channel(self, name: str, view: View, shape: tuple[int, ...]) -> View:
        """Broadcasts against the input or the output. A 1D array runs along their channels."""
        if len(view.shape) == 1:
            channels = math.prod(shape[len(self.batch) : self.leading])
            if view.size not in (1, channels):
                raise ArgumentError(
                    f"{'bias' if name == 'c' else name} has {view.size} values, for {channels} "
                    "channels. Give one for each."
                )
            view = view.split(0, self.groups) if self.leading == 3 and view.size > 1 else view
            view = view.laid_out((*view.shape, *[1] * self.rank), (*view.strides, *[0] * self.rank))
        return view.broadcast(shape, "bias" if name == "c" else name)

    def by_filter(self, name: str, view: View, shape: tuple[int, ...]) -> View:
        """Broadcasts against the weights. A 1D array runs along the output channels."""
        if len(view.shape) == 1:
            view = view.laid_out(
                (*view.shape, *[1] * (self.rank + 1)), (*view.strides, *[0] * (self.rank + 1))
            )
        return view.broadcast(shape, name)

    def grouped(self, view: View) -> View:
        """The input or an output as (group, image, depth, height, width, channel)."""
        view = view if self.batch else view.with_axis(0)
        return self._in_three_dimensions(
            view if self.leading == 3 else view.split(1, self.groups)
        ).permuted(1, 0, 3, 4, 5, 2)

    def grouped_weights(self, view: View) -> View:
        return self._in_three_dimensions(view.split(0, self.groups)).permuted(0, 1, 3, 4, 5, 2)

    def _in_three_dimensions(self, view: View) -> View:
        for _ in range(3 - self.rank):
            view = view.with_axis(3)
        return view

    def layout(self, x: View) -> str:
        if self.leading == 3 and self.groups > 1 and abs(x.strides[1]) >= max(map(abs, x.strides)):
            return "group_major"
        return "channels_last" if x.strides[self.leading - 1] == 1 else "channels_first"

    def result_strides(self, x: View) -> tuple[int, ...]:
        """The output is laid out as the input is."""
        order = list(range(len(self.result)))
        if x.strides[self.leading - 1] == 1:
            order = [
                *order[: len(self.batch)],
                *order[self.leading :],
                *order[len(self.batch) : self.leading],
            ]
        if self.layout(x) == "group_major":
            order = [1, *(axis for axis in order if axis != 1)]
        return dense_strides(self.result, order[::-1])


def plan_conv(
    schedule: Schedule,
    views: dict[str, View],
    scalars: dict[str, Scalar],
    settings: tuple[Window, Options],
) -> None:
    window, options = settings
    x, w = views["x"], views["w"]
    shapes = Shapes(x.shape, w.shape, window)
    check_out("out", views.get("out"), shapes.result)
    kernels = kernels_for(schedule, "conv", x.dtype, w.dtype)
    formulas = Formulas(schedule, "conv", views, scalars, options)
    dtype = formulas.output_dtype(x.dtype, views.get("out"))
    out = shapes.grouped(
        schedule.output(views.get("out"), shapes.result, dtype, shapes.result_strides(x))
    )
    operands = {
        name: shapes.by_channel(name, views[name], shapes.result)
        for name in formulas.of_output().arrays
    }
    if not out.size:
        return

    packer = Packer(schedule)
    written, stand_in = packer.writable(out, 1, 1, 3, 1)
    tensors = {"out": written} | {
        name: packer.merged(shapes.grouped(view), 1, 1, 3, 1) for name, view in operands.items()
    }
    check_extent("output pixels", written.shape[1] * written.shape[2])
    if options.multiplies and w.size:
        inputs, weights = views | {"a": x}, views | {"b": w}
        fused_x = fused_input(
            packer,
            formulas.of_input("a"),
            x,
            lambda name: shapes.by_channel(name, inputs[name], x.shape),
            shapes.leading - 1,
        )
        fused_w = fused_input(
            packer,
            formulas.of_input("b"),
            w,
            lambda name: shapes.by_filter(name, weights[name], w.shape),
            1,
        )
        sweeps = [*[Sweep()] * (3 - shapes.rank), *shapes.sweeps]
        problem = Convolution(
            shapes.grouped(fused_x),
            shapes.grouped_weights(fused_w),
            tensors,
            sweeps,
            shapes.rank,
            shapes.layout(x),
        )
        _convolve(packer, kernels, formulas, problem)
    else:
        launch_map(packer, formulas.of_output(product=False), tensors)
    packer.copy_back(stand_in, out)


def _method(kernel: Kernel) -> ModuleType:
    by_specialization = {"halo": halo, "folded": halo, "direct": direct, "depthwise": depthwise}
    return by_specialization.get(kernel.traits["specialization"], implicit)


def _convolve(
    packer: Packer, kernels: list[Kernel], formulas: Formulas, problem: Convolution
) -> None:
    schedule, options = packer.schedule, formulas.options
    formula = formulas.start_output(packer, problem.tensors)

    def judge(kernel: Kernel, options: Options) -> Solution:
        if refusal := problem.outside_signature(kernel):
            return Solution(kernel, refusal)
        judged: Solution = _method(kernel).judge(schedule.device, kernel, problem, formula, options)
        if _method(kernel) is implicit:
            return judged
        return judged._replace(cycles=judged.cycles + transposing_cycles(schedule.device, problem))

    name = signature("conv", formulas, problem.x, problem.w, problem.tensors, **problem.columns())
    solution = select(schedule, kernels, judge, options, name)
    if (method := _method(solution.kernel)) is implicit:
        implicit.launch(packer, solution, problem, formula, options)
        return
    with channels_last_output(packer, problem) as instead:
        method.launch(packer, solution, instead, formula, options)
