"""The `hipwright` command."""

import sys
from typing import Annotated

import typer

import hipwright
from hipwright.cli import (
    building,
    checking,
    doctor,
    inspecting,
    planning,
    profiling,
    starting,
    tuning,
)

_BUILD_PACKAGES = ("pydantic", "pydantic_core", "scikit_build_core", "cmake", "ninja")
_EXTRA_WITH = {"matplotlib": "plot", "distributed": "cluster"}
_EXTRA_WITH |= dict.fromkeys((*_BUILD_PACKAGES, "elftools", "msgpack"), "build")

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    starting.init,
    planning.plan,
    building.build,
    building.merge,
    building.verify,
    inspecting.inspect,
    checking.check,
    profiling.profile,
    tuning.tune,
    doctor.doctor,
    planning.schema,
    building.cmake_dir,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(hipwright.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """From a recipe to per-architecture wheels of HIP kernels."""


def main() -> None:
    try:
        app(prog_name="hipwright")
    except hipwright.Error as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        extra = _EXTRA_WITH.get(error.name or "")
        if extra is None:
            raise
        sys.exit(
            f"error: This needs hipwright's '{extra}' extra ({error.name} is missing). In "
            f"its checkout, run: pip install '.[{extra}]'. From a wheel: pip install "
            f"'PATH/TO/hipwright-{hipwright.__version__}-py3-none-any.whl[{extra}]'"
        )
    except OSError as error:
        sys.exit(
            f"error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}."
        )
    except MemoryError:
        sys.exit("error: This machine has too little memory for that. Try a smaller problem.")
