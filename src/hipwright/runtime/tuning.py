"""Tuning tables: for each kind of device and each problem, the solutions' times."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from hipwright.errors import ArgumentError
from hipwright.runtime.device import Device
from hipwright.runtime.library import Library

FORMAT = 1
TABLE_VARIABLE = "HIPWRIGHT_TUNING"


class Timing(NamedTuple):
    """A solution under the partition that was fastest for it."""

    solution: str
    settings: dict[str, Any]  # keywords of the call: partition, splits and reduction
    microseconds: float


Table = dict[str, dict[str, list[Timing]]]  # by kind of device, then by problem; fastest first


def kind_of_device(device: Device) -> str:
    """A simulator's is never a GPU's, so its times steer only simulators."""
    return _prefix(device.target_id.name, device.simulated) + str(device.compute_units)


def _prefix(target: str, simulated: bool) -> str:
    return f"{'sim:' * simulated}{target},cus="


def part_for(table: Table, target: str, simulated: bool) -> dict[str, Any]:
    """What one pack ships, as JSON."""
    prefix = _prefix(target, simulated)
    return _as_json({kind: timed for kind, timed in table.items() if kind.startswith(prefix)})


def _as_json(table: Table) -> dict[str, Any]:
    devices = {
        kind: {problem: [t._asdict() for t in timings] for problem, timings in timed.items()}
        for kind, timed in table.items()
    }
    return {"format": FORMAT, "devices": devices}


def _timing(record: Mapping[str, Any]) -> Timing:
    timing = Timing(**record)
    known = timing.settings.keys() <= {"partition", "splits", "reduction"}
    if not (known and isinstance(timing.solution, str) and 0 < timing.microseconds < math.inf):
        raise ValueError(f"the record of {timing.solution} is malformed")
    return timing


def damaged(origin: object, cause: object) -> ArgumentError:
    return ArgumentError(
        f"{origin} is damaged, or is not a tuning table ({cause}). "
        "Make a new one with: hipwright tune"
    )


def _from_json(content: Any, origin: object) -> Table:
    try:
        if content["format"] == FORMAT:
            return {
                kind: {problem: list(map(_timing, records)) for problem, records in timed.items()}
                for kind, timed in content["devices"].items()
            }
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(origin, f"{type(error).__name__}: {error}") from None
    raise ArgumentError(
        f"{origin} has format {content['format']}, and this hipwright reads tuning tables of "
        f"format {FORMAT}. Upgrade hipwright, or tune again with this one."
    )


def read_table(path: Path) -> Table:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise ArgumentError(f"{path}: {error.strerror}. Give the path of a tuning table.") from None
    except (ValueError, RecursionError) as error:
        raise damaged(path, error) from None
    return _from_json(content, path)


def write_table(path: Path, table: Table) -> None:
    write_whole(path, json.dumps(_as_json(table), indent=1) + "\n")


def write_whole(path: Path, text: str) -> None:
    """An interruption leaves the old file or the new one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    except OSError as error:
        raise ArgumentError(f"{path}: {error.strerror}. Choose another place for it.") from None
    finally:
        partial.unlink(missing_ok=True)


@lru_cache(maxsize=16)
def _tables(library: Library, named: str) -> list[tuple[str, Table]]:
    own = [(named, read_table(Path(named)))] if named else []
    shipped = ((f"the table in {p.folder}", p.tuning) for p in library.packs if p.tuning)
    return own + [(origin, _from_json(content, origin)) for origin, content in shipped]


def timings_of(library: Library, problem: str) -> Iterator[tuple[str, Timing]]:
    """With where each is from: the user's table, then those that came with the kernels."""
    for origin, table in _tables(library, os.environ.get(TABLE_VARIABLE, "")):
        for timing in table.get(kind_of_device(library.device), {}).get(problem, ()):
            yield origin, timing
