"""What the build's steps do with files, beyond what pathlib does."""

import fcntl
import hashlib
import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


def write_if_changed(path: Path, content: str | bytes) -> bool:
    """An untouched file is one that Ninja does not act on. Returns whether it wrote."""
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    if path.is_file() and path.read_bytes() == data:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return True


def files_under(folder: Path, destination: str) -> dict[str, Path]:
    return {
        f"{destination}/{path.relative_to(folder)}": path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def digest(files: Mapping[str, Path], extra: object = None) -> str:
    hashes = {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()}
    return hashlib.sha256(json.dumps([hashes, extra], sort_keys=True).encode()).hexdigest()


@contextmanager
def locked(folder: Path) -> Iterator[int]:
    """One build at a time. A child that is given the descriptor holds the lock if we are killed."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another build in {folder}.", file=sys.stderr)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()
