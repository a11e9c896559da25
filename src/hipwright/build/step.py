"""The two steps for which CMake calls back into Python: `configure` and `stage`."""

import sys
from pathlib import Path


def main(step: str, *arguments: str) -> None:
    from hipwright.errors import Error

    try:
        if step == "stage":
            from hipwright.build.stage import stage

            stage(*map(Path, arguments))
        else:
            from hipwright.build.graph import write_graph
            from hipwright.recipe.plan import make_plan
            from hipwright.recipe.reading import read_recipe

            package, recipe, targets, dtypes, folder = arguments
            write_graph(
                make_plan(read_recipe(Path(recipe)), targets, dtypes), package, Path(folder)
            )
    except Error as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    # Run by path, because hipwright is not yet installed while it builds itself.
    sys.path[0] = str(Path(__file__).parents[2])
    main(*sys.argv[1:])
