"""Host time of a small call, beside torch.mm."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any

import torch
from markdown_table import table
from timing import check, machine

import hipwright as hw

_IMPORT = (
    "import time, numpy; t = time.perf_counter(); import hipwright; hipwright.{}; "
    "print(time.perf_counter() - t)"
)


def _microseconds(call: Callable[[], Any], calls: int = 500) -> float:
    """Few enough calls that the GPU's queue never fills."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls * 1e6


def _import_milliseconds(name: str) -> float:
    """From bytecode, which pip writes for NumPy and for us. The first run writes it here."""
    command = [sys.executable, "-c", _IMPORT.format(name)]
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        return min(float(subprocess.check_output(command, env=env)) for _ in range(6)) * 1e3


def measure(docs: Path) -> str:
    a, other, b, out = (torch.randn(64, 64, device="cuda", dtype=torch.bfloat16) for _ in range(4))
    b, inputs = b.T, cycle((a, other))
    calls: dict[str, Callable[[], Any]] = {
        "`torch.mm(a, b)`": lambda: torch.mm(next(inputs), b),
        "`hw.gemm(a, b)`": lambda: hw.gemm(next(inputs), b),
        "`hw.gemm(a, b, out=out)`": lambda: hw.gemm(next(inputs), b, out=out),
        "a prepared call": hw.gemm.prepare(a, b),
    }
    for call in calls.values():
        call()
        check(
            call(),
            (a if call is calls["a prepared call"] else other).float() @ b.float(),
            64,
            a.dtype,
        )
    rounds = [{name: _microseconds(call) for name, call in calls.items()} for _ in range(15)]
    times = {name: sorted(turn[name] for turn in rounds)[len(rounds) // 2] for name in calls}
    peer = times["`torch.mm(a, b)`"]
    rows = [[name, f"{us:.1f}", f"{peer / us:.2f}x"] for name, us in times.items()]
    return (
        f"On {machine()}.\n\n{table(['64x64x64 in bf16', 'Host us', 'Against torch.mm'], rows)}\n\n"
        f"After NumPy, `import hipwright` takes {_import_milliseconds('Error'):.0f} ms, and "
        f"{_import_milliseconds('gemm'):.0f} ms with the first use of `hw.gemm`."
    )
