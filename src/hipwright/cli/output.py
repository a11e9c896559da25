"""Printing that the commands share."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table


def print_table(
    columns: list[str], rows: Iterable[Iterable[object]], text_columns: int = 1
) -> None:
    """The first `text_columns` are aligned left. No cell is ever cut or read as markup."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, column in enumerate(columns):
        table.add_column(column, justify="left" if number < text_columns else "right", no_wrap=True)
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False, width=400).print(table)


def size_text(size: int) -> str:
    return f"{size / 1024:,.0f} KiB" if size < 1 << 20 else f"{size / (1 << 20):,.1f} MiB"
