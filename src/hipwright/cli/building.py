"""build, merge and verify. They need the `build` extra, so they import it when they run."""

import shlex
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hipwright.cli.output import print_table, size_text
from hipwright.cli.planning import Dtypes, RecipePath, Targets, planned, print_plan
from hipwright.errors import BuildError

if TYPE_CHECKING:
    from hipwright.build.compile import Progress

Output = Annotated[Path, typer.Option("--output", "-o", help="Where the wheels go.")]
BuildDir = Annotated[Path, typer.Option(help="Keep it, and rebuilds are incremental.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Compiles at a time.")]
_DIST, _BUILD_DIR = Path("dist"), Path("build/hipwright")


@contextmanager
def _progress_bar(steps: Counter[str]) -> Iterator["Progress"]:
    """Also counts the steps, by the suffix of what they make."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    console = Console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False))
    with Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=None)

        def progress(done: int, total: int, step: str) -> None:
            steps[Path(step).suffix] += 1
            bar.update(task, completed=done, total=total, description=Path(step).name)
            if not console.is_terminal and done and done % 20 == 0:
                console.print(f"[{done}/{total}] {Path(step).name}", markup=False, soft_wrap=True)

        yield progress


def _report(wheels: list[Path], steps: Counter[str], start: float) -> None:
    compiled = steps[".hsaco"] + steps[".cubin"] + steps[".so"]
    print(
        f"\nCompiled {compiled} and verified {len(wheels)} wheels in "
        f"{time.perf_counter() - start:.1f} s.\n"
    )
    print_table(
        ["wheel", "size"], ([wheel.name, size_text(wheel.stat().st_size)] for wheel in wheels)
    )
    print(f"\nInstall them with:\n  pip install {shlex.join(map(str, wheels))}")


def build(
    recipe: RecipePath,
    targets: Targets = None,
    dtypes: Dtypes = None,
    output: Output = _DIST,
    build_dir: BuildDir = _BUILD_DIR,
    jobs: Jobs = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Compile one shard, for `merge`.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Compile on this Dask cluster.")
    ] = None,
) -> None:
    """Build and verify the host wheel, and a wheel for each target."""
    from hipwright.build.builder import Builder
    from hipwright.build.shards import Shard

    if shard is not None and scheduler is not None:
        raise BuildError("--scheduler builds every shard. Leave out --shard or --scheduler.")
    part = None if shard is None else Shard.parse(shard)
    start, plan, steps = time.perf_counter(), planned(recipe, targets, dtypes), Counter[str]()
    print_plan(plan)
    with _progress_bar(steps) as progress:
        builder = Builder(plan, build_dir, jobs, progress)
        if part:
            made = [builder.shard(part, output)]
        elif scheduler is not None:
            from hipwright.build.cluster import shards_from_cluster

            made = builder.wheels(output, shards_from_cluster(builder, scheduler))
        else:
            made = builder.wheels(output)
    if part:
        print(f"\nWrote {made[0]}. With all {part.total}, run: hipwright merge RECIPE SHARD...")
    else:
        _report(made, steps, start)


def merge(
    recipe: RecipePath,
    shards: Annotated[list[Path], typer.Argument(help="What each `build --shard` wrote.")],
    targets: Targets = None,
    dtypes: Dtypes = None,
    output: Output = _DIST,
    build_dir: BuildDir = _BUILD_DIR,
) -> None:
    """Make the wheels from shards that were built elsewhere."""
    from hipwright.build.builder import Builder

    start, plan, steps = time.perf_counter(), planned(recipe, targets, dtypes), Counter[str]()
    with _progress_bar(steps) as progress:
        wheels = Builder(plan, build_dir, progress=progress).wheels(output, shards)
    _report(wheels, steps, start)


def verify(wheels: Annotated[list[Path], typer.Argument(help="The wheels to check.")]) -> None:
    """Check wheels against their indexes, from the ELF files themselves."""
    from hipwright.build.verify import verify_wheel

    for wheel in wheels:
        held = ", ".join(
            f"{len(pack.kernels)} kernels for {pack.label}" for pack in verify_wheel(wheel)
        )
        print(f"{wheel.name}: verified, {held or 'a host wheel with no kernels'}")


def cmake_dir() -> None:
    """Print the folder to give CMake as Hipwright_DIR."""
    from hipwright.build.project import CMAKE_FOLDER

    print(CMAKE_FOLDER)
