"""The simulator as a device: kernels compiled for the CPU, run on host memory."""

import ctypes
import mmap
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_size_t, c_uint, c_void_p
from functools import cache
from pathlib import Path

from hipwright.errors import DeviceError
from hipwright.runtime.device import Device, Geometry
from hipwright.runtime.index import SIMULATOR, Kernel, Pack
from hipwright.runtime.lds_banks import Banks
from hipwright.runtime.structs import round_up
from hipwright.targets import TargetId

_POISON = 0xFF  # a NaN in fp32, fp16 and bf16
_ALIGNMENT = 256
_libc = ctypes.CDLL(None)
_libc.aligned_alloc.restype = c_void_p
# A kernel's LDS and the fault handler are the process's, so launches take turns.
_running = threading.Lock()
# By their code. Each that runs takes 2,048 of the process's 65,530 mappings for its stacks.
_simulators: dict[bytes, ctypes.CDLL] = {}


class _Launch(ctypes.Structure):
    """Mirrors kernels/simulator/scheduler.cpp."""

    _fields_ = (
        ("kernel", c_void_p),
        ("arguments", c_void_p),
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("lds_bytes", c_uint),
        ("wave_size", c_uint),
        ("seed", c_uint),
        ("seconds", c_uint),
        ("failure", c_char_p),
        ("failed_address", c_void_p),
        ("declared_lds", c_void_p),
        ("banks", ctypes.POINTER(Banks)),
    )


def _open(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path.absolute()))
    except OSError as error:
        raise DeviceError(f"{error}. Reinstall the wheel that it is in.") from None


@cache
def simulator_library(folder: Path) -> ctypes.CDLL:
    if " avx2" not in Path("/proc/cpuinfo").read_text():
        raise DeviceError(
            "The simulator needs an x86-64 CPU with AVX2. Use a GPU, or another machine."
        )
    library = _open(folder / SIMULATOR)
    library = _simulators.setdefault((folder / SIMULATOR).read_bytes(), library)
    library.hw_interface.restype = c_void_p
    return library


class Simulator(Device):
    simulated = True
    product = "simulator"

    def __init__(
        self,
        name: str,
        target_id: TargetId,
        cus: int = 8,
        seed: int = 0,
        seconds: int = 20,
        banks: int = 0,
    ) -> None:
        super().__init__()
        self.name, self.target_id, self.compute_units = name, target_id, cus
        self.seed, self.seconds = seed, seconds
        self.counts_banks = bool(banks)
        self.banks: dict[str, Banks] = {}  # by kernel, over all of its launches
        self._libraries: dict[int, tuple[ctypes.CDLL, c_void_p | None]] = {}

    def _load(self, pack: Pack, kernel: Kernel, code: bytes) -> int:
        simulator, library = simulator_library(pack.folder), _open(pack.folder / kernel.file)
        c_void_p.in_dll(library, "hw_simulator").value = simulator.hw_interface()
        function = ctypes.cast(library[kernel.symbol], c_void_p).value or 0
        declared_lds = ctypes.cast(library["hw_declared_lds"], c_void_p) if kernel.is_own else None
        self._libraries[function] = simulator, declared_lds
        return function

    def launcher(
        self,
        function: int,
        kernel: Kernel,
        geometry: Geometry,
        arguments: "ctypes.Array[ctypes.c_char]",
    ) -> Callable[[int], None]:
        library, declared_lds = self._libraries[function]
        launch = _Launch(
            function,
            ctypes.addressof(arguments),
            geometry.grid,
            geometry.block,
            geometry.dynamic_lds_bytes,
            self.target_id.target.wave_size,
            self.seed,
            self.seconds,
            declared_lds=declared_lds,
        )
        if self.counts_banks:
            banks = self.banks.setdefault(kernel.id, Banks(self.target_id.target))
            launch.banks = ctypes.pointer(banks)

        def run(stream: int) -> None:
            with _running:
                library.hw_launch(ctypes.byref(launch))
                if launch.failure:
                    thread, *workgroup = (c_uint * 4).from_address(library.hw_interface())
                    where = (
                        f" at address {launch.failed_address:#x}" if launch.failed_address else ""
                    )
                    raise DeviceError(
                        f"On {self.name}, thread {thread} of workgroup {tuple(workgroup)} in "
                        f"{kernel.id} "
                        f"{launch.failure.decode()}{where}."
                    )

        return run

    def allocate(self, size: int, stream: int) -> int:
        size = round_up(size, _ALIGNMENT)
        address: int | None = _libc.aligned_alloc(c_size_t(_ALIGNMENT), c_size_t(size))
        if address is None:
            raise DeviceError(f"There is no memory for {size} more bytes. Split the problem.")
        ctypes.memset(address, _POISON, size)
        return address

    def free(self, address: int, stream: int) -> None:
        _libc.free(c_void_p(address))

    def upload(self, address: int, host_address: int, size: int, stream: int) -> None:
        ctypes.memmove(address, host_address, size)

    def download(self, host_address: int, address: int, size: int, stream: int) -> None:
        ctypes.memmove(host_address, address, size)

    @contextmanager
    def fenced_memory(self, size: int) -> Iterator[range]:
        size, page = round_up(size, mmap.PAGESIZE), mmap.PAGESIZE
        with mmap.mmap(-1, size + 2 * page, flags=mmap.MAP_PRIVATE) as memory:
            start = ctypes.addressof(ctypes.c_char.from_buffer(memory)) + page
            for fence in (start - page, start + size):
                _libc.mprotect(c_void_p(fence), c_size_t(page), 0)
            yield range(start, start + size)
