"""Presents a batch of matrices to a kernel, packed first if the kernel cannot read it as it is."""

from typing import NamedTuple

from hipwright.families.shared.arguments import Matrix, Problem
from hipwright.families.shared.packing import Packer
from hipwright.runtime.device import Device
from hipwright.runtime.index import Kernel
from hipwright.runtime.structs import TensorMap, round_up
from hipwright.runtime.view import ALIGNMENT, View

_TILE_SPAN = 2**32  # offsets within a tile have 32 bits
BOX_BYTES = 128


class Side(NamedTuple):
    """How a kernel reads A or B, either of which is given as (batch, rows, K)."""

    along_k: bool
    tile_rows: int  # that one workgroup loads
    tile_k: int
    boxed: bool  # by the copy engine, which minds the edges itself

    @classmethod
    def both(cls, device: Device, kernel: Kernel, layout: str) -> tuple["Side", "Side"]:
        m, n, k = kernel.traits["tile"]
        cluster, boxed = kernel.traits["cluster"], device.target_id.target.matrix == "wgmma"
        return cls(layout[0] == "r", m // cluster, k, boxed), cls(
            layout[1] == "c", n // cluster, k, boxed
        )

    def stored(self, view: View) -> View:
        """With the axis that should be contiguous last."""
        return view if self.along_k else view.transposed()

    def takes(self, view: View) -> bool:
        stored = self.stored(view)
        batch_stride, stride, _ = stored.byte_strides
        if not stored.has_aligned_rows or stride < 0 or batch_stride < 0:
            return False
        row_bytes = stored.shape[2] * view.dtype.size
        if self.boxed:
            return stride >= row_bytes or stored.shape[1] == 1
        return row_bytes % ALIGNMENT == 0 and self._span(stored, stride) < _TILE_SPAN

    def _span(self, stored: View, stride: int) -> int:
        rows = min(self.tile_rows if self.along_k else self.tile_k, stored.shape[1])
        return (rows - 1) * stride + max(stride, stored.shape[2] * stored.dtype.size * self.along_k)

    def refusal(self, view: View) -> str | None:
        stored = self.stored(view)
        packed_stride = stored.shape[2] * view.dtype.size + BOX_BYTES
        if self.boxed or self.takes(view) or self._span(stored, packed_stride) < _TILE_SPAN:
            return None
        return "one tile of an operand would span 4 GiB"

    def bytes_to_pack(self, view: View) -> int:
        batch, rows, k = view.shape
        return (
            0
            if self.takes(view)
            else (batch if view.strides[0] else 1) * rows * k * view.dtype.size
        )

    def present(
        self, packer: Packer, view: View, read_once: bool = False
    ) -> tuple[Matrix, list[TensorMap | None]]:
        stored = self.stored(view)
        if not view.size:
            return Matrix(None, 0, 0), []
        if not self.takes(view):
            # The copy engine cannot broadcast rows, so a packed copy has them all.
            stored = packer.aligned_rows(stored, keep_broadcast=1)
        batch, rows, columns = stored.shape
        batch_stride, stride, _ = stored.byte_strides
        matrix, size = Matrix(stored.address, batch_stride, stride), view.dtype.size
        if not self.boxed:
            return matrix, []
        stride = stride or round_up(columns * size, ALIGNMENT)
        shape = (columns, rows, batch if batch_stride else 1)
        heights = (
            (self.tile_rows * (rows >= self.tile_rows), rows % self.tile_rows)
            if self.along_k
            else (self.tile_k, 0)
        )
        strides = (stride, batch_stride or stride)
        maps = [
            TensorMap(stored.address, size, shape, strides, (BOX_BYTES // size, height), read_once)
            if height
            else None
            for height in heights
        ]
        return matrix._replace(edge_rows=heights[1]), maps


def problem_of(packer: Packer, sides: tuple[Side, Side], a: View, b: View) -> Problem:
    """Its formula has yet to give it an ending."""
    (a_matrix, a_maps), (b_matrix, b_maps) = (
        sides[0].present(packer, a, b.shape[1] <= sides[1].tile_rows),
        sides[1].present(packer, b, a.shape[1] <= sides[0].tile_rows),
    )
    return Problem(a_maps, b_maps, a_matrix, b_matrix, a.shape[1], b.shape[1], a.shape[2], [])
