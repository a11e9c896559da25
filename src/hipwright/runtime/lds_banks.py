"""Which lanes LDS serves together on each target, and the simulator's count of their conflicts.

docs/inspecting.md gives the sources of these rules.
"""

import ctypes
from ctypes import c_ubyte, c_uint, c_ulonglong
from typing import NamedTuple

from hipwright.targets import Target

_WRITE_BANKS = 32
# The phase of each four lanes of 32 in a 16-byte read, by the number of banks.
_QUAD_PHASES = {32: (0, 1, 2, 3, 1, 0, 3, 2), 64: (0, 1, 1, 0, 1, 0, 0, 1)}


class Conflicts(NamedTuple):
    """In K loops. An access is a whole wave's."""

    reads: int
    read_cycles_lost: int
    writes: int
    write_cycles_lost: int


def _phase(target: Target, writes: bool, words: int, lane: int) -> int:
    banks = _WRITE_BANKS if writes else target.lds_banks
    if writes or words < 4 or target.matrix == "wmma12":
        return lane * words // banks
    return lane // 32 * (128 // banks) + _QUAD_PHASES[banks][lane % 32 // 4]


class Banks(ctypes.Structure):
    """Mirrors kernels/simulator/banks.h."""

    _fields_ = (
        ("count", c_uint * 2),
        ("phase", c_ubyte * (2 * 3 * 64)),
        ("accesses", c_ulonglong * 2),
        ("lost_cycles", c_ulonglong * 2),
    )

    def __init__(self, target: Target) -> None:
        phases = (
            _phase(target, writes, words, lane)
            for writes in (False, True)
            for words in (1, 2, 4)
            for lane in range(64)
        )
        super().__init__((target.lds_banks, _WRITE_BANKS), tuple(phases))

    @property
    def conflicts(self) -> Conflicts:
        (reads, writes), (in_reads, in_writes) = self.accesses, self.lost_cycles
        return Conflicts(reads, in_reads, writes, in_writes)
