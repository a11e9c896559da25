"""Opens the packs that a wheel holds."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hipwright.errors import BuildError, NoKernelError
from hipwright.runtime.index import INDEX, Pack, read_pack

_PLACES = ("*_device_*", "*_sim_*", "*_embedded/*")


@contextmanager
def packs_in(wheel: Path) -> Iterator[list[Pack]]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder)
        except (
            OSError,
            EOFError,
            RuntimeError,
            ValueError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise BuildError(f"{wheel} cannot be read as a wheel: {error}.") from None
        indexes = (path for place in _PLACES for path in Path(folder).glob(f"{place}/{INDEX}"))
        try:
            packs = [read_pack(path.parent) for path in sorted(indexes)]
        except NoKernelError as error:
            raise BuildError(str(error).replace(f"{folder}/", f"{wheel.name}: ")) from None
        yield packs
