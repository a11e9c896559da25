"""plan, build, verify and schema. They need the `build` extra, so they import it when they run."""

import json
import os
import shlex
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hipwright.cli.output import print_table, size_text

if TYPE_CHECKING:
    from hipwright.recipe.plan import Plan

RecipePath = Annotated[Path, typer.Argument(help="A recipe, in TOML.")]
Targets = Annotated[list[str] | None, typer.Option(help="Replaces the recipe's targets.")]
Dtypes = Annotated[list[str] | None, typer.Option(help="Replaces the recipe's dtypes.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _plan(recipe: Path, targets: list[str] | None, dtypes: list[str] | None) -> "Plan":
    from hipwright.recipe.plan import make_plan
    from hipwright.recipe.reading import read_recipe

    return make_plan(read_recipe(recipe), ",".join(targets or ()), ",".join(dtypes or ()))


def _print_plan(plan: "Plan") -> None:
    print(f"Targets, from {plan.targets_from}: {', '.join(map(str, plan.targets))}\n")
    cells = [*plan.cells, *(skip[:3] for skip in plan.skipped)]
    families, targets, kinds = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    print_table(
        ["target", "dtype", *families],
        (
            [
                target,
                kind,
                *(len(plan.cells.get((family, target, kind), ())) or "-" for family in families),
            ]
            for target in sorted(targets, key=list(map(str, plan.targets)).index)
            for kind in kinds
        ),
        text_columns=2,
    )
    reasons: dict[tuple[str, str], tuple[dict[str, None], dict[str, None]]] = {}
    for family, target, kind, reason in plan.skipped:
        own_kinds, own_families = reasons.setdefault((target, reason), ({}, {}))
        own_kinds[kind] = own_families[family] = None
    print("\nLeft out:" * bool(reasons), end="\n" * bool(reasons))
    for (target, reason), (own_kinds, own_families) in reasons.items():
        print(f"  {target} {', '.join(own_kinds)} ({', '.join(own_families)}): {reason}")
    twins = ", and a CPU twin of each AMD one" * plan.recipe.simulate
    print(f"\n{len(plan.instances)} kernels and {len(plan.helpers)} helpers{twins}.")


def plan(
    recipe: RecipePath, targets: Targets = None, dtypes: Dtypes = None, as_json: AsJson = False
) -> None:
    """Show what a recipe builds, and why each cell is left out."""
    planned = _plan(recipe, targets, dtypes)
    if as_json:
        print(json.dumps(planned.as_json()))
    else:
        _print_plan(planned)


def build(
    recipe: RecipePath,
    targets: Targets = None,
    dtypes: Dtypes = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where the wheels go.")] = Path(
        "dist"
    ),
    build_dir: Annotated[Path, typer.Option(help="Keep it, and rebuilds are incremental.")] = Path(
        "build/hipwright"
    ),
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, help="Compiles at a time.")
    ] = None,
) -> None:
    """Build and verify the host wheel, and a wheel for each target."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    from hipwright.build.wheels import build_wheels

    start, planned = time.perf_counter(), _plan(recipe, targets, dtypes)
    _print_plan(planned)
    console = Console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False))
    steps: Counter[str] = Counter()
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

        wheels = build_wheels(
            planned, output, build_dir, jobs or len(os.sched_getaffinity(0)), progress
        )
    compiled = steps[".hsaco"] + steps[".cubin"] + steps[".so"]
    print(
        f"\nCompiled {compiled} and verified {len(wheels)} wheels in "
        f"{time.perf_counter() - start:.1f} s.\n"
    )
    print_table(
        ["wheel", "size"], ([wheel.name, size_text(wheel.stat().st_size)] for wheel in wheels)
    )
    print(f"\nInstall them with:\n  pip install {shlex.join(map(str, wheels))}")


def verify(wheels: Annotated[list[Path], typer.Argument(help="The wheels to check.")]) -> None:
    """Check wheels against their indexes, from the ELF files themselves."""
    from hipwright.build.verify import verify_wheel

    for wheel in wheels:
        held = ", ".join(
            f"{len(pack.kernels)} kernels for {pack.label}" for pack in verify_wheel(wheel)
        )
        print(f"{wheel.name}: verified, {held or 'a host wheel with no kernels'}")


def schema() -> None:
    """Print the JSON Schema of recipes, for editors."""
    from hipwright.recipe.model import Recipe

    print(json.dumps(Recipe.model_json_schema(), indent=2))
