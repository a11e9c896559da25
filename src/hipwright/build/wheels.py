"""Turns a build folder's packs into wheels, and hands them over all at once."""

import shutil
import tempfile
from pathlib import Path

from hipwright.build.budgets import check_wheel_size
from hipwright.build.compile import Progress
from hipwright.build.files import digest, files_under
from hipwright.build.graph import Graph
from hipwright.build.host import hipwright_wheel, project_wheel
from hipwright.build.packs import PackPlan
from hipwright.build.project import Project
from hipwright.build.scikit import Wheel, cached_wheel
from hipwright.runtime.index import module_name


def make_wheels(
    graph: Graph, project: Project | None, folder: Path, progress: Progress
) -> list[Path]:
    """The host wheel, then a verified wheel for each pack. With no project they are hipwright's."""
    cache = folder / "wheels"
    wheels = [project_wheel(project, cache) if project else hipwright_wheel(cache)]
    release = wheels[0].name.split("-")[1].partition("+")[0]
    for number, pack in enumerate(graph.packs):
        progress(number, len(graph.packs), f"wheels/{pack.name}")
        wheels.append(cached_wheel(_pack_wheel(graph.package, release, pack, folder), cache))
        check_wheel_size(wheels[-1], graph.plan.recipe.budgets.wheel_size)
    return wheels


def _pack_wheel(package: str, release: str, pack: PackPlan, folder: Path) -> Wheel:
    name = f"{module_name(package)}_{pack.name}"
    contents = files_under(folder / "packs" / pack.name, name)
    description = (
        f"{package}'s kernels for {pack.target}{', simulated on the CPU' * pack.simulated}"
    )
    metadata = {
        "name": name.replace("_", "-"),
        "version": f"{release}+{digest(contents)[:8]}",
        "description": description,
        "readme": {"text": description, "content-type": "text/plain"},
    }
    return Wheel(metadata, contents, has_host_code=pack.simulated)


def publish(files: list[Path], output: Path) -> list[Path]:
    """Copies first and renames last, and drops older builds of the same distributions."""
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output, prefix=".partial-") as partial:
        copies = [Path(shutil.copy(file, partial)) for file in files]
        for copy in copies:
            # pip would rank two digests of one release alphabetically, not by age.
            if "+" in copy.name:
                for stale in output.glob(f"{copy.name.partition('+')[0]}+*.whl"):
                    stale.unlink(missing_ok=True)
            copy.replace(output / copy.name)
    return [output / file.name for file in files]
