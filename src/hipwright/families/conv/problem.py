"""A convolution in the one form that its kernels are judged and launched from."""

import math
from typing import NamedTuple

from hipwright.families.conv.arguments import Axis, Geometry
from hipwright.families.conv.window import Sweep
from hipwright.families.shared.arguments import Divisor
from hipwright.families.shared.options import Options
from hipwright.families.shared.packing import Packer
from hipwright.families.shared.signature import by_axis
from hipwright.runtime.index import Kernel
from hipwright.runtime.structs import round_up
from hipwright.runtime.view import ALIGNMENT, View


def across_channels(view: View) -> View | None:
    """(group, ..., channel) as (..., channel), if the strides allow it."""
    inner = range(1, len(view.shape) - 1)
    return view.permuted(*inner, 0, -1).merged(*[1] * len(inner), 2)


def across_groups(views: dict[str, View]) -> dict[str, View]:
    """Those that can be seen as a single group, seen so."""
    return {
        name: one.with_axis(0) for name, view in views.items() if (one := across_channels(view))
    }


def in_whole_vectors(view: View, vector_bytes: int) -> bool:
    """Whether the channels are contiguous, aligned, and a whole number of vectors."""
    *outer, inner = view.byte_strides
    whole = not any(size % vector_bytes for size in (*outer, view.shape[-1] * view.dtype.size))
    return view.aligned and whole and (inner == view.dtype.size or view.shape[-1] == 1)


def padded_channels(packer: Packer, view: View, vector_bytes: int) -> View:
    """The array itself if it is in whole vectors; or else a copy, with channels of zeros added."""
    if in_whole_vectors(view, vector_bytes):
        return view
    packed, size = packer.aligned_rows(view, tight=True), view.dtype.size
    channels = round_up(view.shape[-1] * size, vector_bytes) // size
    # A single channel comes with a stride of 0, which would repeat it in place of the zeros.
    return packed.laid_out((*view.shape[:-1], channels), (*packed.strides[:-1], 1))


class Convolution(NamedTuple):
    x: View  # (group, image, depth, height, width, channel)
    w: View  # (group, output channel, depth, height, width, channel)
    tensors: dict[str, View]  # the output and its operands: (group, image, pixel, output channel)
    sweeps: list[Sweep]  # three
    spatial_dims: int
    layout: str

    @property
    def taps(self) -> int:
        return math.prod(sweep.filter for sweep in self.sweeps)

    @property
    def field_bits(self) -> list[int]:
        """For each axis, the width of the two fields that say which taps fall on the image."""
        return [s.filter.bit_length() + 1 if s.left or s.right else 0 for s in self.sweeps]

    @property
    def limits_fit(self) -> bool:
        return 2 * sum(self.field_bits) < 32

    def columns(self) -> dict[str, object]:
        """As a problem file has them."""
        groups, images, *_, channels = self.x.shape
        sizes = map(by_axis, zip(*self.sweeps[-self.spatial_dims :], strict=True))
        names = ("input", "filter", "stride", "dilation", "pad_left", "pad_right")
        counts = {"groups": groups, "c_per_group": channels, "k_per_group": self.w.shape[1]}
        return {
            "n": images,
            **counts,
            **dict(zip(names, sizes, strict=True)),
            "layout": self.layout,
        }

    def outside_signature(self, kernel: Kernel) -> str | None:
        traits = kernel.traits
        if self.spatial_dims > traits["spatial_dims"]:
            return f"it takes at most {traits['spatial_dims']} spatial axes"
        if self.layout not in traits.get("layouts", [self.layout]):
            return f"it does not take the {self.layout} layout"
        return None

    def unsuited_to_merging(self, channels: int | None, options: Options) -> str | None:
        """Why a kernel that does all of K at once, on merged groups of `channels`, cannot run."""
        if channels and (self.x.shape[-1], self.w.shape[1]) != (channels, channels):
            return f"it takes only groups of {channels} input and {channels} output channels"
        if (
            options.partition not in ("auto", "data-parallel")
            or options.splits
            or options.reduction != "auto"
        ):
            return "it does not split K"
        if channels and len(across_groups(self.tensors)) < len(self.tensors):
            return "it does not write group-major output"
        return None

    def bytes_to_pack(self, merged: bool) -> int:
        """Of the input, for a kernel that reads whole chunks of channels."""
        x = across_channels(self.x) if merged else self.x
        return 0 if x and in_whole_vectors(x, ALIGNMENT) else self.x.size * self.x.dtype.size

    def input_across_groups(self, packer: Packer) -> View:
        """As (image, depth, height, width, channel of any group), in whole chunks."""
        x = packer.merged(self.x.permuted(1, 2, 3, 4, 0, 5), 1, 1, 1, 1, 2)
        return x if in_whole_vectors(x, ALIGNMENT) else packer.aligned_rows(x, tight=True)

    def geometry(self, image_stride: int, spatial_strides: list[int], channels: int) -> Geometry:
        axes, guards, at = [], 0, 0
        for s, stride, bits in zip(self.sweeps, spatial_strides, self.field_bits, strict=True):
            first, last = (1 << at, 1 << at + bits) if bits and self.limits_fit else (0, 0)
            guards, at = guards | (first | last) << bits >> 1, at + 2 * bits
            output, taps, dilation = map(Divisor.of, (s.output, s.filter, s.dilation))
            tap_stride = s.dilation * stride
            axes.append(
                Axis(
                    s.input,
                    output,
                    taps,
                    s.stride,
                    dilation,
                    s.left,
                    stride,
                    tap_stride,
                    first,
                    last,
                )
            )
        return Geometry(
            axes,
            image_stride,
            Divisor.of(self.tensors["out"].shape[2]),
            Divisor.of(channels),
            guards,
        )
