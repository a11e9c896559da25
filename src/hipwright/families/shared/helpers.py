"""The small kernels that run beside a matrix kernel."""

from hipwright.errors import ArgumentError, NoKernelError
from hipwright.runtime.index import Kernel
from hipwright.runtime.schedule import Schedule

HELPER_THREADS = 256
MAX_EXTENT = 2**31 - 2**16  # of anything that kernels count in 32 bits


def helper_kernel(schedule: Schedule, name: str) -> Kernel:
    kernels = schedule.library.of_family(name)
    if not kernels:
        raise NoKernelError(f"The kernels for {schedule.device} lack '{name}'. Rebuild them.")
    return kernels[0]


def ceil_div(number: int, by: int) -> int:
    return -(-number // by)


def check_extent(what: str, count: int) -> int:
    if count > MAX_EXTENT:
        raise ArgumentError(
            f"The problem has {count:,} {what}, and the limit is {MAX_EXTENT:,}. Split it."
        )
    return count
