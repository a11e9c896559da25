"""How many compiles to run at once, from the CPUs and the memory that this process really has."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from hipwright.recipe.plan import Plan

# With room to spare. ROCm's template libraries need far more than a kernel with no includes.
_BYTES_PER_JOB, _BYTES_PER_ROCM_JOB = 512 << 20, 2 << 30


def job_count(plan: Plan, root: Path = Path("/")) -> int:
    uses_rocm = any(instance.own and instance.own.rocm for instance in plan.instances)
    by_memory = min(_memory_limits(root)) // (_BYTES_PER_ROCM_JOB if uses_rocm else _BYTES_PER_JOB)
    return max(min(*_cpu_limits(root), by_memory), 1)


def _cpu_limits(root: Path) -> Iterator[int]:
    yield len(os.sched_getaffinity(0))
    for group in _cgroups(root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            numbers = [number for name in names for number in _numbers(group / name)]
            if len(numbers) == 2:
                yield math.ceil(numbers[0] / numbers[1])


def _memory_limits(root: Path) -> Iterator[int]:
    kibibytes = re.findall(r"MemAvailable: *(\d+)", (root / "proc/meminfo").read_text())
    yield int(kibibytes[0]) << 10
    for group in _cgroups(root):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            yield from _numbers(group / name)


def _cgroups(root: Path) -> Iterator[Path]:
    """The folders of this process's groups and of their ancestors, in cgroup v1 and v2."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        own = Path(name.lstrip("/"))
        yield from (root / "sys/fs/cgroup" / controllers / part for part in (own, *own.parents))


def _numbers(path: Path) -> list[int]:
    """Leaves out "max" and -1, which mean no limit."""
    return [int(word) for word in _text(path).split() if word.isdigit()]


def _text(path: Path) -> str:
    return path.read_text() if os.access(path, os.R_OK) else ""
