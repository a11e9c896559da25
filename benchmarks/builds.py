"""The cost of compiling one kernel beside Triton's, the default install, and the simulator."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from markdown_table import table

from hipwright.build.compile import compile_plan
from hipwright.recipe.model import Recipe
from hipwright.recipe.plan import make_plan
from hipwright.runtime.index import read_pack

ROOT = Path(__file__).parents[1]
RUNS = 7
KERNELS = [
    ("gfx942", {"family": "gemm", "layouts": "rc", "tile": "128x128x64"}),
    ("gfx942", {"family": "gemm", "layouts": "rc", "tile": "256x256x32", "pipeline": "compute"}),
    ("gfx1100", {"family": "gemm", "layouts": "rc", "tile": "128x128x32"}),
    ("gfx942", {"family": "grouped_gemm", "layouts": "rc", "tile": "128x128x64"}),
    ("gfx942", {"family": "conv", "tile": "128x128x32"}),
]
_SIMULATE = """
import time, numpy as np, hipwright as hw, hipwright.testing
a, b = np.random.default_rng(0).standard_normal((2, 1024, 1024)).astype("float16")
start = time.perf_counter()
result = hw.gemm(a, b, device="sim:{}")
print(time.perf_counter() - start)
hipwright.testing.assert_close(result, a.astype(float) @ b.astype(float), accumulations=1024)
"""


class Cost(NamedTuple):
    cpu_seconds: float
    peak_mib: float
    code_bytes: int

    def __str__(self) -> str:
        return f"{self.cpu_seconds:.2f} s, {self.peak_mib:.0f} MiB, {self.code_bytes:,} B"


def _ours(script: Path, folder: Path) -> Cost:
    """Compiler, linker and the shell around them."""
    process = subprocess.Popen(["sh", script], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{script} failed.")
    return Cost(
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / 1024,
        script.with_suffix("").stat().st_size,
    )


def _triton(target: str, wave_size: int, waves: int, tile: list[int]) -> tuple[Cost, str]:
    with tempfile.TemporaryDirectory() as cache:
        command = [
            sys.executable,
            ROOT / "benchmarks/triton_gemm.py",
            target,
            wave_size,
            waves,
            *tile,
        ]
        printed = subprocess.check_output(
            list(map(str, command)), env={**os.environ, "TRITON_CACHE_DIR": cache}
        )
    *cost, version = json.loads(printed)
    return Cost(*cost), version


def _kernel_row(target: str, entry: dict[str, str]) -> list[object]:
    recipe = Recipe.model_validate({"targets": target, "dtypes": "fp16", "kernels": [entry]})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compile_plan(make_plan(recipe), "hipwright", folder, 2, lambda *_: None)
        pack = read_pack(folder / "packs" / f"device_{target}")
        kernel, wave_size = pack.kernels[0], pack.target.target.wave_size
        script = next(folder.rglob(f"{kernel.file}.sh"))
        ours, theirs = [], []
        for _ in range(RUNS):
            ours.append(_ours(script, folder))
            if entry["family"] == "gemm":
                theirs.append(
                    _triton(target, wave_size, kernel.threads // wave_size, kernel.traits["tile"])
                )
    row = [f"{target} {entry['family']} {entry['tile']}", min(ours)]
    if not theirs:
        return [*row, "", ""]
    peer, version = min(theirs)
    return [*row, f"{peer} (Triton {version})", f"{peer.cpu_seconds / min(ours).cpu_seconds:.2f}x"]


def _default_install() -> str:
    with tempfile.TemporaryDirectory() as site:
        start = time.perf_counter()
        subprocess.run(
            [
                sys.executable,
                "-m",
                "pip",
                "install",
                "--quiet",
                "--no-deps",
                "--target",
                site,
                ROOT,
            ],
            check=True,
        )
        seconds = time.perf_counter() - start
        objects = len(
            [
                *Path(site).glob("hipwright_embedded/*/*.hsaco"),
                *Path(site).glob("hipwright_embedded/*/*.so"),
            ]
        )
        simulated = []
        for target in ("gfx942", "gfx1100"):
            printed = subprocess.check_output(
                [sys.executable, "-c", _SIMULATE.format(target)], cwd=site
            )
            simulated.append(f"{float(printed):.2f} s as {target}")
    return (
        f"The default `pip install .` makes {objects} compiles and takes {seconds:.0f} s, "
        "its isolated "
        "build environment included. The simulator's first 1024x1024x1024 fp16 GEMM takes "
        f"{' and '.join(simulated)}."
    )


def measure(docs: Path) -> str:
    os.environ["CCACHE_DISABLE"] = "1"
    rows = [_kernel_row(*kernel) for kernel in KERNELS]
    header = [
        "fp16 kernel",
        "Ours: CPU, memory, code",
        "The peer's",
        "CPU time, the peer's over ours",
    ]
    return (
        f"On {len(os.sched_getaffinity(0))} x86-64 "
        f"cores.\n\n{table(header, rows)}\n\n{_default_install()}"
    )
