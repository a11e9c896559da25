"""The simulator's matrix instructions, against the tables of AMD's own calculator."""

import ctypes
import re

import pytest
from upstream_cases import rows_of

from hipwright.runtime.library import library_of
from hipwright.runtime.simulator import simulator_library

GENERATIONS = {"gfx908": 0, "gfx942": 0, "gfx1100": 1, "gfx1201": 2}
ELEMENTS = {"f32": 0, "f16": 1, "bf16": 2, "i8": 3, "iu8": 3, "fp8": 4}


class Position(ctypes.Structure):
    _fields_ = (("row", ctypes.c_int), ("col", ctypes.c_int))


@pytest.mark.parametrize("name", GENERATIONS)
def test_each_slot_of_each_lane(sim, name):
    locate = simulator_library(library_of(sim).packs[0].folder).hw_position
    locate.restype = Position
    rows = rows_of(f"lanes/{name}.csv")
    assert rows
    for row in rows:
        size, k, element = re.search(r"(\d+)x\d+x(\d+)_?([a-z]+\d+)", row["instruction"]).groups()
        instruction = (ctypes.c_int * 5)(
            GENERATIONS[name], int(k), *[ELEMENTS[element]] * 2, int(size)
        )
        at = locate(instruction, row["matrix"] == "D", int(row["lane"]), int(row["slot"]))
        ours = (at.col, at.row) if row["matrix"] == "B" else (at.row, at.col)
        assert ours == (int(row["row"]), int(row["col"])), row
