"""Runs a plan's shards on a Dask cluster. Its workers need hipwright, but none of our files."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client, KilledWorker, as_completed

from hipwright.build.builder import Builder
from hipwright.build.files import write_if_changed
from hipwright.build.shards import Shard, own_files
from hipwright.errors import BuildError
from hipwright.recipe.model import Recipe
from hipwright.recipe.plan import make_plan

# More shards than threads, so that a slow or lost worker holds up little.
_SHARDS_PER_THREAD = 4


class Job(NamedTuple):
    recipe: dict[str, Any]
    folder: Path
    files: dict[Path, bytes]
    targets: str
    dtypes: str


def build_shard(job: Job, shard: Shard) -> bytes:
    """On a worker: the files get the paths that they have at home, under a temporary root."""
    with tempfile.TemporaryDirectory(prefix="hipwright-") as scratch:
        home = Path(scratch, "home")
        for path, data in job.files.items():
            write_if_changed(home / path.relative_to("/"), data)
        folder = home / job.folder.relative_to("/")
        for entry in job.recipe["kernels"]:
            for name in entry.get("include", ()):
                (folder / name).mkdir(parents=True, exist_ok=True)
        recipe = Recipe.model_validate(job.recipe, context={"folder": folder})
        builder = Builder(
            make_plan(recipe, job.targets, job.dtypes), Path(scratch, "build"), jobs=1
        )
        return builder.shard(shard, Path(scratch)).read_bytes()


def shards_from_cluster(builder: Builder, address: str) -> Iterator[Path]:
    """Dask gives the shards of a worker that dies to the others."""
    plan = builder.graph.plan
    job = Job(
        plan.recipe.as_written(),
        plan.recipe.folder,
        {path: path.read_bytes() for path in (*plan.recipe.files, *own_files(plan))},
        ",".join(map(str, plan.built_targets)),
        ",".join(plan.dtypes),
    )
    try:
        client: Any = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BuildError(f"There is no Dask scheduler at {address}: {error}") from None
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            raise BuildError(f"The cluster at {address} has no workers. Start one: dask worker")
        total = min(threads * _SHARDS_PER_THREAD, len(plan.instances))
        shards = [Shard(number + 1, total) for number in range(total)]
        futures = [client.submit(build_shard, job, shard, pure=False) for shard in shards]
        for done, future in enumerate(as_completed(futures, loop=client.loop), 1):
            path = builder.folder / "shard.zip"
            try:
                path.write_bytes(future.result())
            except KilledWorker as error:
                raise BuildError(f"A shard kept killing its workers. {error}") from None
            builder.progress(done, total, f"shards/{done} of {total}")
            yield path
