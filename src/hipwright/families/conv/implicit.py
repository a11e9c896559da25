"""Convolution as an implicit GEMM: which problems a kernel takes, at what cost, and its launch."""

from hipwright.families.conv import buffered, im2col
from hipwright.families.conv.arguments import ConvArguments, Taps
from hipwright.families.conv.problem import Convolution, in_whole_vectors, padded_channels
from hipwright.families.shared.arguments import Matrix, Problem
from hipwright.families.shared.cost import Estimator, Work, packing_cycles, traffic
from hipwright.families.shared.epilogue import Formula
from hipwright.families.shared.helpers import check_extent
from hipwright.families.shared.matrices import Side
from hipwright.families.shared.options import Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.selection import Solution
from hipwright.families.shared.tiled import launch_tiled
from hipwright.runtime.device import Device
from hipwright.runtime.index import Kernel
from hipwright.runtime.structs import round_up
from hipwright.runtime.view import ALIGNMENT


def _padded_channels(kernel: Kernel, problem: Convolution) -> int:
    size = problem.x.dtype.size
    return round_up(problem.x.shape[-1] * size, kernel.traits["vector_bytes"]) // size


def judge(
    device: Device, kernel: Kernel, problem: Convolution, formula: Formula, options: Options
) -> Solution:
    x, w, specialization = problem.x, problem.w, kernel.traits["specialization"]
    vector_bytes, channels = kernel.traits["vector_bytes"], _padded_channels(kernel, problem)
    of_x, of_w = Side.both(device, kernel, "rc")
    matrix = x.merged(1, 4, 1)
    if specialization.startswith("1x1") and not all(sweep.pointwise for sweep in problem.sweeps):
        return Solution(kernel, "it takes only 1x1 filters with no padding")
    if not problem.limits_fit:
        return Solution(kernel, "a padded filter may be up to 16383, 63x127 or 15x15x15")
    if specialization == "1x1_stride1":
        if any(sweep.output != sweep.input for sweep in problem.sweeps):
            return Solution(kernel, "it takes only a stride of 1")
        in_place = matrix is not None and of_x.takes(matrix)
    elif specialization == "im2col":
        if why := im2col.refusal(problem):
            return Solution(kernel, why)
        in_place = im2col.reads_in_place(problem)
    else:
        in_place = in_whole_vectors(x, vector_bytes)
    if vector_bytes < ALIGNMENT and not in_place:
        return Solution(
            kernel, f"it takes only channels-last input in whole {vector_bytes}-byte vectors"
        )
    if specialization == "buffered" and (why := buffered.refusal(problem, channels, in_place)):
        return Solution(kernel, why)

    groups, images, pixels, outputs = problem.tensors["out"].shape
    k = check_extent("weights for each output", problem.taps * channels)
    weights = w.merged(1, 1, 4)
    weights_in_place = weights is not None and weights.shape[2] == k and of_w.takes(weights)
    packed = traffic([x] * (not in_place) + [w] * (not weights_in_place)) * channels // x.shape[-1]
    moved = traffic((x, w, *problem.tensors.values()))
    work = Work(groups, images * pixels, outputs, k, x.dtype.size, moved, formula.steps)
    tie_break = specialization == "default"  # the model does not see that its loop is the longest
    before = packing_cycles(device, packed) + tie_break
    return Estimator(device, kernel, work).solution(options, before)


def launch(
    packer: Packer, solution: Solution, problem: Convolution, formula: Formula, options: Options
) -> None:
    schedule, kernel, x, w = packer.schedule, solution.kernel, problem.x, problem.w
    channels = _padded_channels(kernel, problem)
    of_x, of_w = Side.both(schedule.device, kernel, "rc")
    if kernel.traits["specialization"] == "1x1_stride1":
        channels = x.shape[-1]
        a, a_maps = of_x.present(packer, packer.merged(x, 1, 4, 1))
    elif kernel.traits["specialization"] == "im2col":
        images = problem.input_across_groups(packer)
        images = (
            images if im2col.has_plain_strides(images) else packer.aligned_rows(images, tight=True)
        )
        a, a_maps = (
            Matrix(None, channels * x.dtype.size, 0),
            [im2col.map_of(problem, images, of_x.tile_rows)],
        )
    else:
        x = padded_channels(packer, x, kernel.traits["vector_bytes"])
        a, a_maps = Matrix(x.address, x.byte_strides[0], 0), []
    w = w if channels == w.shape[-1] else padded_channels(packer, w, kernel.traits["vector_bytes"])
    b, b_maps = of_w.present(packer, packer.merged(w, 1, 1, 4))

    _, count, pixels, outputs = problem.tensors["out"].shape
    product = Problem(a_maps, b_maps, a, b, count * pixels, outputs, problem.taps * channels, [])

    _, image_stride, *spatial_strides, _ = x.byte_strides
    geometry = problem.geometry(image_stride, spatial_strides, channels)
    is_buffered = kernel.traits["specialization"] == "buffered"
    taps = buffered.taps_of(problem, x) if is_buffered else Taps([], 0)
    launch_tiled(
        packer,
        solution,
        product,
        formula,
        problem.tensors,
        options,
        lambda gemm: ConvArguments(gemm, geometry, taps),
    )
