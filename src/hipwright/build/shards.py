"""A shard is every n-th compile of a plan. Its objects travel in a zip file, to be merged."""

import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from hipwright.build.files import digest, files_under, write_if_changed
from hipwright.build.graph import Graph
from hipwright.errors import BuildError
from hipwright.families.header import arguments_header
from hipwright.families.shared.entry import kernel_sources
from hipwright.recipe.plan import Plan

T = TypeVar("T")
_LABEL = "shard.json"
_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">\n\0]+)', re.MULTILINE)


class Shard(NamedTuple):
    number: int  # from 1
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise BuildError(f"'{text}' is not a shard. Write 1/4 for the first of four.")
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def of(self, steps: Sequence[T]) -> list[T]:
        """Neighbours cost about the same, so dealing them out evens the load."""
        return list(steps[self.number - 1 :: self.total])


def own_files(plan: Plan) -> list[Path]:
    """The recipe's own sources, and the headers that they name, whatever #if says."""
    found: set[Path] = set()
    for source, own in {(i.source, i.own) for i in plan.instances if i.own}:
        pending, seen = [source], set()
        while pending:
            path = pending.pop()
            if path not in seen and path.is_file():
                seen.add(path)
                pending += (
                    Path(os.path.normpath(folder / os.fsdecode(name)))
                    for name in _INCLUDE.findall(path.read_bytes())
                    for folder in (path.parent, source.parent, *own.include)
                )
        found |= seen
    return sorted(found)


def fingerprint(graph: Graph) -> str:
    """The same on any two machines whose objects may be mixed."""
    plan = graph.plan
    files = files_under(kernel_sources(), "hipwright")
    files |= {os.path.relpath(path, plan.recipe.folder): path for path in own_files(plan)}
    manifests = [graph.manifest(pack) | {"package": None} for pack in graph.packs]
    defines = [str(instance.defines) for instance in (*plan.instances, *plan.helpers)]
    return digest(files, [manifests, defines, arguments_header()])


def pack_shard(graph: Graph, shard: Shard, folder: Path) -> Path:
    path = folder / f"shard-{shard.number}-of-{shard.total}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_LABEL, json.dumps({"shard": str(shard), "plan": fingerprint(graph)}))
        for step in shard.of(graph.steps()):
            archive.write(folder / step.output, step.output)
    return path


def unpack_shards(graph: Graph, paths: Iterable[Path], folder: Path) -> None:
    outputs, expected = [step.output for step in graph.steps()], fingerprint(graph)
    shards: set[Shard] = set()
    for path in paths:
        try:
            with zipfile.ZipFile(path) as archive:
                label = json.loads(archive.read(_LABEL))
                if label["plan"] != expected:
                    raise BuildError(
                        f"{path} was built from another recipe, other targets, dtypes or sources, "
                        "or with another compiler or hipwright. Build every shard with the same."
                    )
                shards.add(shard := Shard.parse(label["shard"]))
                for output in shard.of(outputs):
                    write_if_changed(folder / output, archive.read(output))
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise BuildError(f"{path} is not a whole shard ({error}). Build it again.") from None
    total = max((shard.total for shard in shards), default=1)
    if missing := sorted({Shard(number + 1, total) for number in range(total)} - shards):
        names = ", ".join(map(str, missing))
        raise BuildError(f"These shards are missing: {names}. Build each with --shard.")
