"""Rewrites the manual's generated sections from the code. Run: python docs/generate.py"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import typer

from hipwright.cli import app
from hipwright.dtypes import INPUT_KINDS
from hipwright.fusion.definition import STOCK_FUSIONS, stock_fusion
from hipwright.recipe.model import Recipe
from hipwright.targets import TARGETS, Target

SECTION = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
FAMILY_ENTRIES = {"GemmEntry": "gemm", "GroupedGemmEntry": "grouped_gemm", "ConvEntry": "conv"}
HEADINGS = {
    **{model: f'`family = "{family}"`' for model, family in FAMILY_ENTRIES.items()},
    "SourceEntry": "`[[kernels]]` with a `source`",
    "FusionModel": "`[fusions.NAME]`",
    "CompileSettings": "`[compile]`",
    "Budgets": "`[budgets]`",
}


def table(columns: str, rows: Iterable[Iterable[object]]) -> str:
    head = columns.split("|")
    return "".join(
        f"| {' | '.join(map(str, row))} |\n" for row in (head, ["---"] * len(head), *rows)
    )


def code(words: Iterable[object]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def type_of(schema: dict[str, Any]) -> str:
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(dict.fromkeys(type_of(c) for c in choices if c.get("type") != "null"))
    if "enum" in schema or "const" in schema:
        return code(schema.get("enum") or [schema["const"]])
    if schema.get("type") == "array":
        return f"list of {type_of(schema['items'])}"
    return str(schema.get("type", "table")).replace("object", "table")


def keys(heading: str, fields: dict[str, Any]) -> str:
    rows = (
        (
            f"`{name}`",
            type_of(field),
            "" if field.get("default") is None else f"`{json.dumps(field['default'])}`",
            field.get("description", ""),
        )
        for name, field in fields.items()
    )
    return f"### {heading}\n\n{table('Key|Takes|Default|Meaning', rows)}\n"


def recipe() -> Iterator[str]:
    schema = Recipe.model_json_schema()
    models = {name: model["properties"] for name, model in schema["$defs"].items()}
    first, *others = (models[name] for name in FAMILY_ENTRIES)
    common = {
        key: field for key, field in first.items() if all(o.get(key) == field for o in others)
    }
    yield keys("Top level", schema["properties"])
    yield keys("`[[kernels]]`, for every family", common)
    for name in sorted(models, key=list(HEADINGS).index):
        shown = common if name in FAMILY_ENTRIES else {}
        yield keys(
            HEADINGS[name], {k: field for k, field in models[name].items() if k not in shown}
        )


def targets() -> Iterator[str]:
    def abilities(target: Target) -> tuple[object, ...]:
        kinds = ", ".join(kind for kind in INPUT_KINDS if kind in target.instructions)
        encoding = (target.fp8 or "").upper()
        return target.family, target.matrix or "none", target.wave_size, kinds, encoding

    alike = groupby(sorted(TARGETS.values(), key=lambda target: not target.matrix), abilities)
    rows = ((", ".join(target.name for target in own), *shared) for shared, own in alike)
    yield table("Targets|Family|Matrix cores|Wave|Dtypes|fp8", rows)


def fusions() -> Iterator[str]:
    stock = {name: stock_fusion(name) for name in STOCK_FUSIONS}
    rows = (
        (f"`{name}`", f"`{f.out}`", code(f.tensors), code(f.scalars)) for name, f in stock.items()
    )
    yield table("Name|Output|Tensors|Scalars", rows)


def commands() -> Iterator[str]:
    group: Any = typer.main.get_command(app)
    for name, command in group.commands.items():
        yield f"### `hipwright {name}`\n\n{command.help}\n\n"
        rows = []
        for option in command.params:
            names = option.opts if option.opts[0].startswith("-") else [option.name.upper()]
            default = f"`{option.default}`" if option.default not in (None, False) else ""
            rows.append((code(names), default, option.help))
        yield f"{table('Argument|Default|Meaning', rows)}\n" * bool(rows)


def regenerated(text: str) -> str:
    makers = {make.__name__: make for make in (recipe, targets, fusions, commands)}
    return SECTION.sub(lambda m: f"{m[1]}\n{''.join(makers[m[2]]()).rstrip()}\n\n{m[3]}", text)


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        page.write_text(regenerated(page.read_text()))
