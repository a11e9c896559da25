"""What the launcher needs of a place to run kernels."""

import ctypes
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

from hipwright.errors import DeviceError
from hipwright.runtime.index import Kernel, Pack
from hipwright.runtime.structs import TensorMap
from hipwright.targets import TargetId

Dim3 = tuple[int, int, int]


class Geometry(NamedTuple):
    grid: Dim3
    block: Dim3
    dynamic_lds_bytes: int = 0
    cluster: int = 1
    overlaps: bool = False  # whether the kernel itself waits for the one before it


class Device(ABC):
    """A GPU or a simulator. Streams and addresses are plain integers."""

    name: str  # as `device=` takes it
    product: str
    target_id: TargetId
    compute_units: int
    simulated = False

    def __init__(self) -> None:
        self._functions: dict[Path, int] = {}
        self._loading = threading.Lock()

    def __repr__(self) -> str:
        return self.name if self.simulated else f"{self.name} ({self.target_id}, {self.product})"

    def function(self, pack: Pack, kernel: Kernel) -> int:
        """Loads a code object on first use."""
        path = pack.folder / kernel.file
        with self._loading:
            if path not in self._functions:
                self._functions[path] = self._load(pack, kernel, intact_code(path, kernel))
            return self._functions[path]

    def current(self) -> AbstractContextManager[object]:
        """Makes this the calling thread's device for a while. The methods below need that."""
        return nullcontext()

    def is_current(self) -> bool:
        return True

    def is_capturing(self, stream: int) -> bool:
        return False

    def synchronize(self, stream: int | None) -> None:
        """Waits for one stream, or for all."""
        return

    def map_writer(self, description: TensorMap, at: int) -> Callable[[int], None]:
        """A function that keeps the tensor map at host address `at` pointing to an array."""
        raise NotImplementedError

    @abstractmethod
    def _load(self, pack: Pack, kernel: Kernel, code: bytes) -> int: ...

    @abstractmethod
    def launcher(
        self,
        function: int,
        kernel: Kernel,
        geometry: Geometry,
        arguments: "ctypes.Array[ctypes.c_char]",
    ) -> Callable[[int], None]:
        """A function that launches on a stream, with whatever `arguments` holds by then."""

    @abstractmethod
    def allocate(self, size: int, stream: int) -> int: ...

    @abstractmethod
    def free(self, address: int, stream: int) -> None: ...

    @abstractmethod
    def upload(self, address: int, host_address: int, size: int, stream: int) -> None: ...

    @abstractmethod
    def download(self, host_address: int, address: int, size: int, stream: int) -> None:
        """Returns when the data is there."""

    @abstractmethod
    def fenced_memory(self, size: int) -> AbstractContextManager[range]:
        """At least `size` bytes, with unmapped addresses on both sides."""


def intact_code(path: Path, kernel: Kernel) -> bytes:
    """A GPU runtime may crash on a damaged code object, so it never gets one."""
    from hashlib import sha256

    try:
        code = path.read_bytes()
    except OSError as error:
        raise DeviceError(f"{path}: {error.strerror}. Reinstall the wheel that it is in.") from None
    if sha256(code).hexdigest() != kernel.sha256:
        raise DeviceError(f"{path} is damaged. Reinstall the wheel that it is in.")
    return code
