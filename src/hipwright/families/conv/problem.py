"""A convolution in the one form that its kernels are judged and launched from."""

import math
from typing import NamedTuple

from hipwright.families.conv.arguments import Axis, Geometry
from hipwright.families.conv.window import Sweep
from hipwright.families.shared.arguments import Divisor
from hipwright.runtime.index import Kernel
from hipwright.runtime.view import View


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

    def outside_signature(self, kernel: Kernel) -> str | None:
        traits = kernel.traits
        if self.spatial_dims > traits["spatial_dims"]:
            return f"it takes at most {traits['spatial_dims']} spatial axes"
        if self.layout not in traits.get("layouts", [self.layout]):
            return f"it does not take the {self.layout} layout"
        return None

    def geometry(self, image_stride: int, spatial_strides: list[int], channels: int) -> Geometry:
        axes = [
            Axis(
                s.input,
                Divisor.of(s.output),
                Divisor.of(s.filter),
                s.stride,
                s.dilation,
                s.left,
                stride,
            )
            for s, stride in zip(self.sweeps, spatial_strides, strict=True)
        ]
        return Geometry(
            axes, image_stride, Divisor.of(self.tensors["out"].shape[2]), Divisor.of(channels)
        )
