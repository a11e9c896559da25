"""Holds packs and wheels to the recipe's [budgets], and names what goes over."""

import zipfile
from pathlib import Path

from hipwright.errors import BuildError
from hipwright.runtime.index import Kernel, Pack

_MOST_NAMED = 10
SIMDS_PER_CU = 4


def check_kernel_budgets(pack: Pack) -> None:
    budgets = {} if pack.simulated else pack.build["recipe"].get("budgets", {})
    most_scratch, fewest_waves = budgets.get("scratch_bytes"), budgets.get("min_occupancy") or 0
    offenders = [
        f"{kernel.id} uses {kernel.scratch_bytes} bytes of scratch (scratch_bytes = {most_scratch})"
        for kernel in pack.kernels
        if most_scratch is not None and kernel.scratch_bytes > most_scratch
    ]
    offenders += [
        f"{kernel.id} fits {waves:g} waves on a SIMD, with {kernel.registers} registers and "
        f"{kernel.lds_bytes} bytes of LDS (min_occupancy = {fewest_waves})"
        for kernel in pack.kernels
        if (waves := waves_per_simd(pack, kernel)) < fewest_waves
    ]
    if offenders:
        raise BuildError(
            f"Kernels for {pack.label} are over budget. Change them, exclude them or raise the "
            f"budget.{listed(offenders)}"
        )


def waves_per_simd(pack: Pack, kernel: Kernel) -> float:
    waves = -(-kernel.threads // pack.target.target.wave_size)
    return kernel.workgroups_per_cu * waves / SIMDS_PER_CU


def check_wheel_size(wheel: Path, most_bytes: int | None) -> None:
    size = wheel.stat().st_size
    if most_bytes is None or size <= most_bytes:
        return
    with zipfile.ZipFile(wheel) as archive:
        largest = sorted(archive.infolist(), key=lambda file: -file.compress_size)
    lines = [f"{file.compress_size:>9,} {Path(file.filename).name}" for file in largest]
    raise BuildError(
        f"{wheel.name} has {size:,} bytes, and the budget is {most_bytes:,}. Build fewer kernels "
        f"or raise wheel_size. Its largest files, compressed:{listed(lines)}"
    )


def listed(lines: list[str]) -> str:
    rest = [f"and {len(lines) - _MOST_NAMED} more"] * (len(lines) > _MOST_NAMED)
    return "".join(f"\n  {line}" for line in (*lines[:_MOST_NAMED], *rest))
