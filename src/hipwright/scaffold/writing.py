"""Fills in the templates of a new package."""

import keyword
import re
import sys
import tempfile
from pathlib import Path

from hipwright.build.files import write_if_changed
from hipwright.build.host import hipwright_wheel
from hipwright.build.project import checked_name
from hipwright.errors import BuildError
from hipwright.runtime.index import module_name

_TEMPLATES = {
    "pyproject.toml": "pyproject.toml",
    "recipe.toml": "recipe.toml",
    "README.md": "README.md",
    "noxfile.py": "noxfile.py",
    "kernels/rmsnorm.hip": "rmsnorm.hip",
    "src/@MODULE@/__init__.py": "package.py",
    "tests/test_rmsnorm.py": "test_rmsnorm.py",
    ".github/workflows/wheels.yml": "wheels.yml",
    ".gitignore": "gitignore",
}
# A git URL would build all of hipwright's own kernels at each install, so it must be a wheel.
_WHEEL_URL = re.compile(
    r"(https?|file)://[\w.~%+/:@=-]+/hipwright-[\w.%+-]+\.whl(#\w+=\w+)?", re.ASCII
)
_TAKEN = {"hipwright", "numpy", "ml_dtypes", "pytest", "nox", *sys.stdlib_module_names}


def write_scaffold(folder: Path, name: str | None, hipwright_url: str | None) -> list[Path]:
    """The package names hipwright by URL, so that pip never asks an index for it."""
    name = checked_name(name or re.sub(r"\s+", "-", folder.resolve().name))
    module = module_name(name)
    if module in _TAKEN or keyword.iskeyword(module):
        raise BuildError(f"The name '{name}' is taken in Python. Give another with --name.")
    files: dict[Path, bytes] = {}
    if hipwright_url is None:
        with tempfile.TemporaryDirectory() as cache:
            wheel = hipwright_wheel(Path(cache))
            files[folder / "vendor" / wheel.name] = wheel.read_bytes()
        hipwright_url = (folder.resolve() / "vendor" / wheel.name).as_uri()
    elif not _WHEEL_URL.fullmatch(hipwright_url):
        raise BuildError(
            f"{hipwright_url!r} is not the URL of hipwright's host wheel. Give an https:// or "
            "file:// URL of the hipwright-*.whl that `hipwright build` writes."
        )
    words = {"NAME": name, "MODULE": module, "HIPWRIGHT": hipwright_url}

    def filled(text: str) -> str:
        return re.sub(r"@([A-Z]+)@", lambda found: words[found[1]], text)

    for path, template in _TEMPLATES.items():
        text = (Path(__file__).with_name("templates") / f"{template}.in").read_text()
        files[folder / filled(path)] = filled(text).encode()
    _write_all_or_none(files)
    return sorted(files)


def _write_all_or_none(files: dict[Path, bytes]) -> None:
    if present := [path for path in files if path.exists() or path.is_symlink()]:
        raise BuildError(f"{present[-1]} is already there. Give a new or an empty folder.")
    try:
        for path, data in files.items():
            write_if_changed(path, data)
    except BaseException:
        for path in filter(Path.is_file, files):
            path.unlink()
        raise
