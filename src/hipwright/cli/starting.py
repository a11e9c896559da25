"""init"""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def init(
    folder: Annotated[Path, typer.Argument(help="Where the package goes.")],
    name: Annotated[str | None, typer.Option(help="Its name, if not the folder's.")] = None,
    hipwright_url: Annotated[
        str | None,
        typer.Option(help="The URL of hipwright's host wheel. Without it, vendor/ gets a copy."),
    ] = None,
) -> None:
    """Write a small working package of kernels, with tests and a CI workflow."""
    from hipwright.scaffold.writing import write_scaffold

    for path in write_scaffold(folder, name, hipwright_url):
        print(path)
    print(f"\nNext:\n  cd {shlex.quote(str(folder))}\n  pip install nox && nox")
