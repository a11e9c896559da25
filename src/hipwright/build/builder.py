"""The ways to build a plan: all of it here, one shard of it, or the wheels from shards."""

import os
from collections.abc import Iterable
from pathlib import Path

from hipwright.build.compile import Progress, run_graph
from hipwright.build.files import digest, locked
from hipwright.build.graph import Graph
from hipwright.build.jobs import job_count
from hipwright.build.project import project_of
from hipwright.build.shards import Shard, pack_shard, unpack_shards
from hipwright.build.wheels import make_wheels, publish
from hipwright.errors import BuildError
from hipwright.recipe.plan import Plan

_NOT_FOR_CMAKE = frozenset(';$#|"\\<>[]\n')


class Builder:
    """`output` gets all of a build's files, or none."""

    def __init__(
        self,
        plan: Plan,
        folder: Path,
        jobs: int | None = None,
        progress: Progress = lambda done, total, step: None,
    ) -> None:
        self.project = project_of(plan.recipe.folder)
        self.graph = Graph(plan, self.project.name if self.project else "hipwright")
        self.folder, self.jobs, self.progress = _usable(folder), jobs or job_count(plan), progress

    def wheels(self, output: Path, shards: Iterable[Path] | None = None) -> list[Path]:
        """With `shards`, it takes their objects and compiles nothing."""
        with locked(self.folder) as lock:
            if shards is not None:
                unpack_shards(self.graph, shards, self.folder)
            self.graph.write(self.folder, self.graph.steps() if shards is None else [], staged=True)
            run_graph(self.folder, self.jobs, lock, self.progress)
            wheels = make_wheels(self.graph, self.project, self.folder, self.progress)
            return publish(wheels, output)

    def shard(self, shard: Shard, output: Path) -> Path:
        with locked(self.folder) as lock:
            self.graph.write(self.folder, shard.of(self.graph.steps()), staged=False)
            run_graph(self.folder, self.jobs, lock, self.progress)
            return publish([pack_shard(self.graph, shard, self.folder)], output)[0]


def _usable(folder: Path) -> Path:
    """CMake cannot work under a path with its own punctuation, so that gets a stand-in."""
    folder = folder.resolve()
    if _NOT_FOR_CMAKE.intersection(str(folder)):
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
        return cache / "hipwright" / "builds" / digest({}, str(folder))[:16]
    if (folder / "CMakeLists.txt").exists() and not (folder / "tools" / "lld").exists():
        raise BuildError(f"{folder} holds another CMake project. Give --build-dir a new folder.")
    return folder
