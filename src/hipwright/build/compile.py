"""Runs a graph through CMake and Ninja."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import cmake
import ninja

from hipwright.build.files import locked, write_if_changed
from hipwright.build.graph import Graph
from hipwright.errors import BuildError
from hipwright.recipe.plan import Plan

# Told how many steps are done, how many there are, and the name of the latest.
Progress = Callable[[int, int, str], None]
_STATUS = re.compile(r"\[(\d+)/(\d+)\] (.*)")
_CMAKE, _NINJA = str(Path(cmake.CMAKE_BIN_DIR, "cmake")), str(Path(ninja.BIN_DIR, "ninja"))
_UPWARDS = re.compile(r"(?<!\S)(\.\./)+")
_MOST_LINES = 40


def compile_plan(plan: Plan, package: str, folder: Path, jobs: int, progress: Progress) -> None:
    """Leaves verified packs in `folder`/packs, and makes no wheels."""
    graph = Graph(plan, package)
    with locked(folder) as lock:
        graph.write(folder, graph.steps(), staged=True)
        run_graph(folder, jobs, lock, progress)


def run_graph(folder: Path, jobs: int, lock: int, progress: Progress) -> None:
    """Ninja's log is what lets a build that was killed go on where it stopped."""
    # CMake writes these three paths into its files, so those are no use once one has moved.
    paths, configured = repr([_CMAKE, _NINJA, str(folder)]).encode(), folder / "configured"
    if not configured.is_file() or configured.read_bytes() != paths:
        configured.unlink(missing_ok=True)
        _configure(folder)
        write_if_changed(configured, paths)
    _run_ninja([_NINJA, f"-j{jobs}"], folder, lock, progress)


def _configure(folder: Path) -> None:
    (folder / "CMakeCache.txt").unlink(missing_ok=True)
    command = [_CMAKE, "-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={_NINJA}", "."]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise BuildError(f"CMake could not configure {folder}:\n{result.stderr}")


def _run_ninja(command: list[str], folder: Path, lock: int, progress: Progress) -> None:
    step, failed = "", ""
    output: dict[str, list[str]] = defaultdict(list)
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, "NINJA_STATUS": "[%f/%t] "},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        pass_fds=[lock],
    ) as process:
        assert process.stdout
        try:
            for line in process.stdout:
                if status := _STATUS.match(line):
                    step = status[3]
                    progress(int(status[1]), int(status[2]), step)
                elif line.startswith("FAILED:"):
                    failed = failed or step
                    next(process.stdout)  # the command, which only names a script
                elif not line.startswith("ninja: build stopped"):
                    output[step].append(line)
        except BaseException:
            process.terminate()
            raise
    if process.returncode:
        path = Path(failed)
        what = f"the verification of {path.parent.name}" if path.name == "staged" else path.stem
        lines = output[failed or step]
        del lines[_MOST_LINES:-1]  # the last one may be advice
        # ccache has the compiler name sources by their path from the build folder.
        detail = _UPWARDS.sub(
            lambda up: f"{(folder / up[0]).resolve()}/".replace("//", "/"), "".join(lines)
        )
        raise BuildError(
            f"The build failed{f' at {what}' if failed else ''}, and wrote no "
            f"wheel.\n{detail.rstrip()}"
        )
