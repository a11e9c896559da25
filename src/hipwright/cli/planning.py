"""plan and schema. They need the `build` extra, so they import it when they run."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hipwright.cli.output import print_table

if TYPE_CHECKING:
    from hipwright.recipe.plan import Plan

RecipePath = Annotated[Path, typer.Argument(help="A recipe, in TOML.")]
Targets = Annotated[list[str] | None, typer.Option(help="Replaces the recipe's targets.")]
Dtypes = Annotated[list[str] | None, typer.Option(help="Replaces the recipe's dtypes.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def planned(recipe: Path, targets: list[str] | None, dtypes: list[str] | None) -> "Plan":
    from hipwright.recipe.plan import make_plan
    from hipwright.recipe.reading import read_recipe

    return make_plan(read_recipe(recipe), ",".join(targets or ()), ",".join(dtypes or ()))


def print_plan(plan: "Plan") -> None:
    print(f"Targets, from {plan.targets_from}: {', '.join(map(str, plan.targets))}\n")
    cells = [*plan.cells, *(skip[:3] for skip in plan.skipped)]
    families, targets, kinds = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    print_table(
        ["target", "dtype", *families],
        (
            [
                target,
                kind or "none",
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
    if reasons:
        print("\nLeft out:")
    for (target, reason), (own_kinds, own_families) in reasons.items():
        print(
            f"  {target} {', '.join(own_kinds) or 'with no dtype'} "
            f"({', '.join(own_families)}): {reason}"
        )
    twins = ", and a CPU twin of each AMD one" * plan.recipe.simulate
    print(f"\n{len(plan.instances)} kernels and {len(plan.helpers)} helpers{twins}.")


def plan(
    recipe: RecipePath,
    targets: Targets = None,
    dtypes: Dtypes = None,
    as_json: AsJson = False,
    shards: Annotated[
        int | None, typer.Option(min=1, help="Print a CI matrix of at most this many shards.")
    ] = None,
) -> None:
    """Show what a recipe builds, and why each cell is left out."""
    made = planned(recipe, targets, dtypes)
    if shards:
        total = min(shards, len(made.instances))
        print(json.dumps({"shard": [f"{number + 1}/{total}" for number in range(total)]}))
    elif as_json:
        print(json.dumps(made.as_json()))
    else:
        print_plan(made)


def schema() -> None:
    """Print the JSON Schema of recipes, for editors."""
    from hipwright.recipe.model import Recipe

    print(json.dumps(Recipe.model_json_schema(), indent=2))
