"""Runs a plan's graph through CMake and Ninja."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import ninja

import cmake
from hipwright.build.graph import write_graph, write_if_changed
from hipwright.errors import BuildError
from hipwright.recipe.plan import Plan

# Told how many steps are done, how many there are, and the name of the latest.
Progress = Callable[[int, int, str], None]
_STATUS = re.compile(r"\[(\d+)/(\d+)\] (.*)")
_PROJECT = """cmake_minimum_required(VERSION 3.26)
project(kernels LANGUAGES NONE)
include(Hipwright.cmake)
include(graph.cmake)
"""
_MOST_LINES = 40


def compile_plan(plan: Plan, package: str, folder: Path, jobs: int, progress: Progress) -> None:
    write_graph(plan, package, folder)
    write_if_changed(folder / "CMakeLists.txt", _PROJECT)
    write_if_changed(
        folder / "Hipwright.cmake", Path(__file__).with_name("Hipwright.cmake").read_text()
    )
    ninja_program = str(Path(ninja.BIN_DIR, "ninja"))
    if not (folder / "build.ninja").exists():
        command = [
            str(Path(cmake.CMAKE_BIN_DIR, "cmake")),
            "-G",
            "Ninja",
            f"-DCMAKE_MAKE_PROGRAM={ninja_program}",
            ".",
        ]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if result.returncode:
            shutil.rmtree(folder / "CMakeFiles", ignore_errors=True)
            raise BuildError(f"CMake could not configure {folder}:\n{result.stderr}")
    _run_ninja([ninja_program, f"-j{jobs}"], folder, progress)


def _run_ninja(command: list[str], folder: Path, progress: Progress) -> None:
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
        detail = "".join(output[failed or step][:_MOST_LINES]).rstrip()
        raise BuildError(
            f"The build failed{f' at {what}' if failed else ''}, and wrote no wheel.\n{detail}"
        )
