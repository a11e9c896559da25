"""Static counts of the K loops of the default AMD kernels."""

import tempfile
from pathlib import Path

from markdown_table import table

from hipwright.build.compile import compile_plan
from hipwright.build.k_loop import k_loop
from hipwright.recipe.model import Recipe
from hipwright.recipe.plan import make_plan
from hipwright.runtime.index import read_pack

ENTRIES = [
    {"family": "gemm", "layouts": "rc,rr"},
    {"family": "grouped_gemm", "layouts": "rc"},
    {"family": "conv", "specialization": "default"},
]


def measure(docs: Path) -> str:
    recipe = Recipe.model_validate(
        {"targets": "gfx942,gfx1100", "dtypes": "fp16", "kernels": ENTRIES}
    )
    with tempfile.TemporaryDirectory() as folder:
        compile_plan(make_plan(recipe), "hipwright", Path(folder), 2, lambda *_: None)
        rows = [
            [
                f"`{kernel.id}`",
                f"{loop.others_per_mflop:.0f}",
                kernel.registers,
                f"{loop.waves_per_simd:g}",
                loop.scratch_bytes,
            ]
            for pack in map(read_pack, sorted(Path(folder).glob("packs/*"), reverse=True))
            for kernel in pack.kernels
            if min(kernel.traits.get("tile", [0])[:2]) >= 128 and (loop := k_loop(pack, kernel))
        ]
    return table(
        ["Kernel", "Other instructions per MFLOP", "Registers", "Waves per SIMD", "Scratch bytes"],
        rows,
    )
