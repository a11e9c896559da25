"""Opens the packs that a wheel holds."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hipwright.errors import BuildError
from hipwright.runtime.index import INDEX, Pack, read_pack


@contextmanager
def packs_in(wheel: Path) -> Iterator[list[Pack]]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder)
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise BuildError(f"{wheel} cannot be read as a wheel: {error}.") from None
        yield [read_pack(path.parent) for path in sorted(Path(folder).rglob(INDEX))]
