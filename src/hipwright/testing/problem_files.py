"""Reads problems from CSV files. The columns say which family a file is for."""

import csv
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from hipwright.errors import ArgumentError, Error, suggestion
from hipwright.families.conv.window import Sweep, Window, whole
from hipwright.fusion.definition import STOCK_FUSIONS
from hipwright.testing.problems import Conv, Gemm, GemmList
from hipwright.testing.suites import Case

MAX_BYTES = 16 << 20
_SEPARATORS = ",;\t|"
# A spreadsheet's errors start with the same sign.
_COMMENT = re.compile(r"#(?!(n/a|name\?|(div/0|ref|value|num|null|spill|calc)!)$)")
_FLAGS = {"0": 0, "n": 0, "no": 0, "false": 0, "1": 1, "t": 1, "y": 1, "yes": 1, "true": 1}


class Row:
    def __init__(self, line: int, cells: dict[str, str], separator: str) -> None:
        self.line, self.cells, self.separator = line, cells, separator

    def text(self, column: str, default: str | None = None) -> str:
        text = self.cells.get(column) or default
        if text is None:
            raise ArgumentError(f"the column '{column}' is empty. Fill it in.")
        return text

    def whole(self, column: str, default: int | None = None) -> int:
        return self._whole(column, self.text(column, None if default is None else str(default)))

    def _whole(self, column: str, text: str) -> int:
        grouping = r"[\s_,]" if self.separator == "," else r"[\s_]"
        if re.fullmatch(rf"\d{{1,3}}({grouping}\d{{3}})+", text):
            return int(re.sub(r"\D", "", text))
        if plain := re.fullmatch(r"\+?(\d{1,12})([.,]00?)?", text):
            return int(plain[1])
        if re.fullmatch(r"\de\+0\d", text):  # as R writes 100000. More digits may be rounded.
            return int(float(text))
        raise ArgumentError(f"{column} is '{text}'. Write a whole number, with no separators.")

    def by_axis(self, column: str, default: str | None = None) -> tuple[int, ...]:
        return tuple(
            self._whole(column, part.strip()) for part in self.text(column, default).split("x")
        )

    def real(self, column: str, default: float) -> float:
        text = self.text(column, str(default))
        with suppress(ValueError):
            number = float(text if re.search(r",\d{3}$", text) else text.replace(",", "."))
            if math.isfinite(number):
                return number
        raise ArgumentError(f"{column} is '{text}'. Write a number, such as 1.5.")

    def choice(self, column: str, choices: list[str], default: str) -> str:
        text = self.text(column, default)
        if text != default and text not in choices:
            raise ArgumentError(f"{column} is '{text}'. {suggestion(text, choices)}")
        return text

    @property
    def fusion(self) -> str | None:
        return self.choice("fusion", list(STOCK_FUSIONS), "") or None


def _matrix_layout(row: Row, column_major: bool) -> str:
    if column_major:
        return (
            "".join("cr"[_FLAGS[row.choice(c, list(_FLAGS), "0")]] for c in ("trans_a", "trans_b"))
            + "c"
        )
    layouts = [a + b + out for a in "rc" for b in "rc" for out in ("", "r", "c")]
    return row.choice("layout", layouts, "rc").ljust(3, "r")


def gemm_case(row: Row) -> Case:
    m, n, k = map(row.whole, "mnk")
    layout = _matrix_layout(row, column_major=bool(row.cells.keys() & {"trans_a", "trans_b"}))
    lda, ldb, ldc = (row.whole(column, 0) for column in ("lda", "ldb", "ldc"))
    for name, leading, order, shape in zip(
        ("lda", "ldb", "ldc"), (lda, ldb, ldc), layout, ((m, k), (k, n), (m, n)), strict=True
    ):
        if 0 < leading < shape[order == "r"]:
            raise ArgumentError(f"{name} is {leading}, and must be at least {shape[order == 'r']}.")
    beta = row.real("beta", 0) if row.cells.get("beta") else None
    return Case(
        Gemm(
            m,
            n,
            k,
            layout,
            row.whole("batch", 1),
            (lda, ldb, ldc),
            alpha=row.real("alpha", 1),
            beta=beta,
            fusion=row.fusion,
        )
    )


def list_case(rows: list[Row]) -> Case:
    sizes = tuple((row.whole("m"), row.whole("n"), row.whole("k")) for row in rows)
    splits = rows[0].whole("k_batch", 0)
    problem = GemmList(sizes, _matrix_layout(rows[0], column_major=False), fusion=rows[0].fusion)
    return Case(problem, {"splits": splits} if splits else {})


def _one_group(row: Row) -> Case:
    return list_case([row])


def _conv_of(row: Row, counts: tuple[int, int, int, int], sweeps: list[Sweep]) -> Case:
    layout = row.choice(
        "layout", ["channels_last", "channels_first", "group_major"], "channels_last"
    )
    return Case(Conv(*counts, tuple(sweeps), layout, fusion=row.fusion))


def conv_case(row: Row) -> Case:
    image, taps = row.by_axis("input"), row.by_axis("filter")
    left = row.by_axis("pad_left", "x".join("0" * len(image)))
    right = row.by_axis("pad_right") if row.cells.get("pad_right") else left
    if len(taps) != len(image) or len(left) != len(right) or len(image) > 3:
        raise ArgumentError(
            "input and filter need the same 1 to 3 axes, and so do the two paddings."
        )
    window = Window(
        row.by_axis("stride", "1"),
        tuple(zip(left, right, strict=True)),
        row.by_axis("dilation", "1"),
    )
    counts = (
        row.whole("n"),
        whole("groups", row.whole("groups", 1), 1),
        row.whole("c_per_group"),
        row.whole("k_per_group"),
    )
    return _conv_of(row, counts, window.sweeps(image, taps))


def _deepbench_conv(row: Row) -> Case:
    def pair(prefix: str, default: int | None = None) -> tuple[int, ...]:
        return row.whole(f"{prefix}h", default), row.whole(f"{prefix}w", default)

    sweeps = Window(pair("stride_", 1), pair("pad_", 0)).sweeps(pair(""), pair("filter_"))
    return _conv_of(row, (row.whole("n"), 1, row.whole("c"), row.whole("k")), sweeps)


_FORMS: list[tuple[set[str], Callable[[Row], Case]]] = [
    ({"n", "c_per_group", "k_per_group", "input", "filter"}, conv_case),
    ({"n", "c", "k", "h", "w", "filter_h", "filter_w"}, _deepbench_conv),
    ({"group", "m", "n", "k"}, _one_group),
    ({"m", "n", "k"}, gemm_case),
]


def _column_name(text: str) -> str:
    name = re.sub(r"[\s-]+", "_", text.strip().lower())
    return {"transa": "trans_a", "transb": "trans_b", "batch_count": "batch"}.get(name, name)


def _rows(lines: list[str]) -> tuple[Callable[[Row], Case], Iterator[Row]]:
    """Finds the header, below whatever title there is, and with it the separator and the form."""
    for start, line in enumerate(lines[:50]):
        for separator in _SEPARATORS:
            header = [
                _column_name(cell)
                for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            ]
            for required, reader in _FORMS:
                if required <= set(header):
                    return reader, _below(lines, start, header, separator)
    raise ArgumentError(
        "no line names the columns of a problem, such as m, n and k. See docs/checking.md."
    )


def _below(lines: list[str], start: int, header: list[str], separator: str) -> Iterator[Row]:
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise ArgumentError(f"the column '{repeated[0]}' is there twice. Keep one.")
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    for raw in reader:
        cells, line = [cell.strip().lower() for cell in raw], start + 1 + reader.line_num
        if not any(cells) or _COMMENT.match(cells[0]) or list(map(_column_name, cells)) == header:
            continue
        if any(cells[len(header) :]):
            raise ArgumentError(
                f"line {line} has more cells than the header. Is there a separator inside a number?"
            )
        yield Row(
            line, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False)), separator
        )


def read_problems(path: Path) -> list[Case]:
    where = ""
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = file.readlines(MAX_BYTES)
            if file.read(1):
                raise ArgumentError(f"a problem file may have {MAX_BYTES >> 20} MiB. Split it.")
        reader, found = _rows(lines)
        rows, cases = list(found), []
        for row in rows:
            where = f", line {row.line}"
            cases.append(reader(row))
        if reader is _one_group:
            by_case = groupby(rows, lambda row: (row.cells.get("suite"), row.cells.get("case")))
            cases = [list_case(list(own)) for _, own in by_case]
    except OSError as error:
        raise ArgumentError(f"{path}: {error.strerror}. Give the path of a CSV file.") from None
    except (UnicodeDecodeError, csv.Error):
        raise ArgumentError(
            f"{path}: this is not a CSV file in UTF-8. Save it as CSV UTF-8."
        ) from None
    except Error as error:
        raise ArgumentError(f"{path}{where}: {error}") from None
    if not cases:
        raise ArgumentError(f"{path} has a header and no problems. Add some rows.")
    return cases
