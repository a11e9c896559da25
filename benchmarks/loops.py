"""Static counts of the K loops of the default AMD kernels."""

import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from markdown_table import table

import hipwright as hw
from hipwright.build.compile import compile_plan
from hipwright.build.k_loop import k_loop, loop_words
from hipwright.recipe.model import Recipe
from hipwright.recipe.plan import make_plan
from hipwright.runtime.index import Kernel, Pack, read_pack
from hipwright.runtime.library import library_of
from hipwright.runtime.simulator import Simulator

TARGETS = ("gfx942", "gfx1100")
ENTRIES = [
    {"family": "gemm", "layouts": "rc,rr"},
    {"family": "grouped_gemm", "layouts": "rc"},
    {"family": "conv", "specialization": "buffered"},
    {"family": "conv", "specialization": "default"},
]
HEADER = [
    "Kernel",
    "Other instructions per MFLOP",
    "llvm-mca cycles / MFMA bound",
    "LDS cycles lost to conflicts",
    "Registers",
    "Waves per SIMD",
    "Scratch bytes",
]
DISASSEMBLER, ANALYZER = "llvm-mc-22", "llvm-mca-22"
TRIPLE = "amdgcn-amd-amdhsa"
MFMA_CYCLES = 4  # of the 16x16x16 instruction, in llvm-mca's model
TRIPS = 100


def has_llvm() -> bool:
    return all(map(shutil.which, (DISASSEMBLER, ANALYZER)))


def modelled_cycles(pack: Pack, kernel: Kernel) -> float:
    """Of one trip round the loop, by a wave that has its SIMD to itself."""

    def run(*command: str, text: str) -> str:
        words = [*command, f"-mcpu={pack.target.name}"]
        return subprocess.run(words, input=text, capture_output=True, text=True, check=True).stdout

    words = loop_words(pack, kernel)
    code = " ".join(map(hex, struct.pack(f"<{len(words)}I", *words)))
    listing = run(DISASSEMBLER, f"-triple={TRIPLE}", "-disassemble", text=code)
    report = run(ANALYZER, f"-mtriple={TRIPLE}", f"-iterations={TRIPS}", text=listing)
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / TRIPS


def conflict_cycles(simulator: Simulator, kernel: Kernel) -> int:
    """In all the K loops of a small problem."""
    matrix, image = np.ones((256, 256), "f2"), np.ones((8, 64, 3, 3), "f2")
    if kernel.family == "conv":
        hw.conv(image, image, padding=1, device=simulator, solution=kernel.id)
    elif kernel.family == "gemm":
        hw.gemm(matrix, matrix, device=simulator, solution=kernel.id)
    else:
        hw.grouped_gemm([matrix], [matrix], device=simulator, solution=kernel.id)
    conflicts = simulator.banks[kernel.id].conflicts
    return conflicts.read_cycles_lost + conflicts.write_cycles_lost


def rows_of(folder: Path, target: str) -> Iterator[list[object]]:
    pack = read_pack(folder / f"packs/device_{target}")
    (folder / f"hipwright_sim_{target}").symlink_to(folder / f"packs/sim_{target}")
    simulator = Simulator(f"sim:{target}", pack.target, banks=1)
    with patch.object(sys, "path", [str(folder)]):  # these kernels, and not the installed ones
        library_of(simulator)
    # llvm-mca's model of RDNA says nothing about WMMA.
    modelled = pack.target.target.matrix == "mfma" and has_llvm()
    for kernel in pack.kernels:
        if min(kernel.traits.get("tile", [0])[:2]) >= 128 and (loop := k_loop(pack, kernel)):
            bound = loop.matrix * MFMA_CYCLES
            yield [
                f"`{kernel.id}`",
                f"{loop.others_per_mflop:.0f}",
                f"{modelled_cycles(pack, kernel):.0f} / {bound}" if modelled else "",
                conflict_cycles(simulator, kernel),
                kernel.registers,
                f"{loop.waves_per_simd:g}",
                loop.scratch_bytes,
            ]


def measure(docs: Path) -> str:
    recipe = Recipe.model_validate(
        {"targets": ",".join(TARGETS), "dtypes": "fp16", "simulate": True, "kernels": ENTRIES}
    )
    with tempfile.TemporaryDirectory() as folder:
        compile_plan(make_plan(recipe), "hipwright", Path(folder), 2, lambda *_: None)
        rows = [row for target in TARGETS for row in rows_of(Path(folder), target)]
    missing = f"\n\nThere are no cycles because {ANALYZER} is missing; Debian's `llvm-22` has it."
    return table(HEADER, rows) + ("" if has_llvm() else missing)
