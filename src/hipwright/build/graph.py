"""Writes a plan out as a build graph: one shell script for each step, and CMake that orders them.

Options, paths and other text from users go only into the scripts, quoted. A file is rewritten only
when it changes, so Ninja redoes exactly the steps that a new recipe or flag affects.
"""

import json
import platform
import shlex
import sys
from pathlib import Path
from typing import Any, NamedTuple

from hipwright.build.toolchain import Command, Toolchain, find_toolchain
from hipwright.errors import BuildError
from hipwright.families.header import arguments_header
from hipwright.families.shared.entry import kernel_sources
from hipwright.recipe.base import Instance
from hipwright.recipe.plan import Plan
from hipwright.runtime import index
from hipwright.targets import TargetId

_SIMULATOR = f"objects/{index.SIMULATOR}"


class PackPlan(NamedTuple):
    target: TargetId
    simulated: bool

    @property
    def name(self) -> str:
        return index.pack_name(self.target, self.simulated)

    @property
    def suffix(self) -> str:
        return (
            ".so"
            if self.simulated
            else {"hip": ".hsaco", "cuda": ".cubin"}[self.target.target.platform]
        )


def packs_of(plan: Plan) -> list[PackPlan]:
    targets = plan.built_targets
    simulated = [t for t in targets if plan.recipe.simulate and t.target.platform == "hip"]
    if simulated and platform.machine() != "x86_64":
        raise BuildError("The simulator runs on x86-64 only. Use a recipe with simulate = false.")
    return [PackPlan(t, False) for t in targets] + [PackPlan(t, True) for t in simulated]


def write_graph(plan: Plan, package: str, folder: Path) -> None:
    """Once built, `folder`/packs holds a verified folder for each pack."""
    toolchain = find_toolchain(plan.recipe.compile)
    graph = _Graph(folder, toolchain)
    packs = packs_of(plan)
    if any(pack.simulated for pack in packs):
        graph.step(_SIMULATOR, toolchain.compile_simulator(kernel_sources(), _SIMULATOR), "DEPFILE")
    indexes = [graph.pack(plan, package, pack) for pack in packs]
    outputs = " ".join(f'"${{CMAKE_CURRENT_LIST_DIR}}/{name}"' for name in indexes)
    graph.lines.append(
        f"add_custom_target({index.module_name(package)}_kernels ALL DEPENDS {outputs})"
    )
    graph.lines += (
        f'install(DIRECTORY "${{CMAKE_CURRENT_LIST_DIR}}/packs/{pack.name}" '
        f"DESTINATION {index.embedded_folder(package)})"
        for pack in packs
    )
    write_if_changed(folder / "graph.cmake", "\n".join(graph.lines) + "\n")


def write_if_changed(path: Path, text: str) -> None:
    data = text.encode(errors="surrogateescape")
    if not path.is_file() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


class _Graph:
    def __init__(self, folder: Path, toolchain: Toolchain) -> None:
        self.folder, self.toolchain = folder, toolchain
        self.lines: list[str] = []
        self.includes = [kernel_sources(), folder / "include"]
        write_if_changed(folder / "include" / "arguments.h", arguments_header())
        # The driver runs `lld -flavor gnu ...` from this folder.
        write_if_changed(
            folder / "tools" / "lld", f'#!/bin/sh\nshift 2\nexec {shlex.join(toolchain.lld)} "$@"\n'
        )
        (folder / "tools" / "lld").chmod(0o755)

    def step(self, output: str, commands: list[Command], *cmake_words: str) -> None:
        script = "\n".join(
            (f"# {self.toolchain.version}", "set -e", *map(shlex.join, commands), "")
        )
        write_if_changed(self.folder / f"{output}.sh", script)
        self.lines.append(f"hipwright_step({' '.join((output, *cmake_words))})")

    def pack(self, plan: Plan, package: str, pack: PackPlan) -> str:
        toolchain = self.toolchain
        compile_one = (
            toolchain.compile_for_simulator if pack.simulated else toolchain.compile_for_gpu
        )
        instances = [i for i in (*plan.instances, *plan.helpers) if i.target == pack.target]
        objects = [f"objects/{pack.name}/{instance.id}{pack.suffix}" for instance in instances]
        for instance, output in zip(instances, objects, strict=True):
            self.step(output, compile_one(instance, self.includes, output), "DEPFILE")

        manifest = f"objects/{pack.name}/manifest.json"
        contents = {
            "format": index.FORMAT,
            "package": package,
            "target": str(pack.target),
            "simulated": pack.simulated,
            "build": {
                "compiler": toolchain.version,
                "code_object_version": toolchain.code_object_version,
            },
            "fusions": plan.fusions_on(pack.target),
            "skipped": [s._asdict() for s in plan.skipped if s.target == str(pack.target)],
            "kernels": [_record(instance, pack) for instance in instances],
        }
        write_if_changed(self.folder / manifest, json.dumps(contents))
        done = f"objects/{pack.name}/staged"
        stage = [
            sys.executable,
            str(Path(__file__).with_name("step.py")),
            "stage",
            manifest,
            f"packs/{pack.name}",
        ]
        self.step(
            done,
            [stage, ["touch", done]],
            "NEEDS",
            manifest,
            *objects,
            *[_SIMULATOR] * pack.simulated,
        )
        return done


def _record(instance: Instance, pack: PackPlan) -> dict[str, Any]:
    copied = (
        "id",
        "family",
        "dtype",
        "symbol",
        "threads",
        "lds_bytes",
        "arguments",
        "traits",
        "options",
    )
    return {key: getattr(instance, key) for key in copied} | {"file": instance.id + pack.suffix}
