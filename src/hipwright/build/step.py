"""The steps for which the build graph calls back into Python: `configure`, `alias` and `stage`."""

import sys
from collections.abc import Callable
from pathlib import Path


def step_command(*arguments: str) -> list[str]:
    return [sys.executable, __file__, *arguments]


def _configure(package: str, recipe: str, targets: str, dtypes: str, folder: str) -> None:
    from hipwright.build.graph import Graph
    from hipwright.recipe.plan import make_plan
    from hipwright.recipe.reading import read_recipe

    graph = Graph(make_plan(read_recipe(Path(recipe)), targets, dtypes), package)
    graph.write(Path(folder), graph.steps(), staged=True)


def _alias(twin: str, aliases: str) -> None:
    """Each `extern __shared__` array is an undefined symbol, and all name the same memory."""
    from elftools.elf.elffile import ELFFile

    with Path(twin).open("rb") as file:
        (table,) = ELFFile(file).iter_sections("SHT_SYMTAB")
        names = [
            symbol.name
            for symbol in table.iter_symbols()  # type: ignore[attr-defined]
            if (symbol["st_info"]["type"], symbol["st_shndx"]) == ("STT_TLS", "SHN_UNDEF")
        ]
    Path(aliases).write_text("".join(f"--defsym={name}=hw_dynamic_lds\n" for name in names))


def _stage(manifest: str, folder: str) -> None:
    from hipwright.build.stage import stage

    stage(Path(manifest), Path(folder))


def main(step: str, *arguments: str) -> None:
    from hipwright.errors import Error

    steps: dict[str, Callable[..., None]] = {
        "configure": _configure,
        "alias": _alias,
        "stage": _stage,
    }
    try:
        steps[step](*arguments)
    except (Error, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    # Run by path, because hipwright is not yet installed while it builds itself.
    sys.path[0] = str(Path(__file__).parents[2])
    main(*sys.argv[1:])
