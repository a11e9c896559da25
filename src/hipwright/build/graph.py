"""Writes a plan out as a build graph: one shell script for each step, and CMake that orders them.

Options, paths and other text from users go only into the scripts, quoted. A file is rewritten only
when it changes, so Ninja redoes exactly the steps that a new recipe or flag affects.
"""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

import hipwright
from hipwright.build import commands
from hipwright.build.commands import Step
from hipwright.build.files import write_if_changed
from hipwright.build.own_commands import own_step
from hipwright.build.packs import PackPlan, packs_of
from hipwright.build.step import step_command
from hipwright.build.toolchain import find_toolchain
from hipwright.recipe.plan import Plan
from hipwright.runtime import index, tuning

_SIMULATOR = f"objects/{index.SIMULATOR}"
_RECORDED = ("id", "family", "dtype", "symbol", "threads", "lds_bytes", "arguments", "traits")


class Graph:
    def __init__(self, plan: Plan, package: str) -> None:
        self.plan, self.package = plan, package
        self.toolchain = find_toolchain(plan.recipe.compile)
        self.packs = packs_of(plan)

    def steps(self) -> list[Step]:
        """Every compile, in an order that depends on the plan alone."""
        steps = [
            (own_step if instance.own else commands.built_in_step)(
                self.toolchain, instance, pack.simulated, pack.object_of(instance)
            )
            for pack, instances in self.packs.items()
            for instance in instances
        ]
        if any(pack.simulated for pack in self.packs):
            steps.insert(0, commands.simulator_step(self.toolchain, _SIMULATOR))
        return steps

    def manifest(self, pack: PackPlan) -> dict[str, Any]:
        """A pack's index, less what only its code objects can tell."""
        plan, toolchain = self.plan, self.toolchain
        table = plan.recipe.tuning and tuning.read_table(plan.recipe.folder / plan.recipe.tuning)
        return {
            "format": index.FORMAT,
            "package": self.package,
            "target": str(pack.target),
            "simulated": pack.simulated,
            "build": {
                "hipwright": hipwright.__version__,
                "compiler": toolchain.version,
                "flags": commands.common_flags(toolchain, pack.target, pack.simulated),
                "built_in_flags": commands.built_in_flags(toolchain, pack.target, pack.simulated),
                "code_object_version": toolchain.code_object_version,
                "recipe": plan.recipe.as_written() | {"targets": [str(pack.target)]},
                "dtypes": plan.dtypes,
            },
            "fusions": plan.fusions_on(pack.target),
            "tuning": tuning.part_for(table, pack.target.name, pack.simulated) if table else None,
            "skipped": [s._asdict() for s in plan.skipped if s.target == str(pack.target)],
            "kernels": [
                {key: getattr(instance, key) for key in (*_RECORDED, "options")}
                | {"file": pack.file_of(instance)}
                for instance in self.packs[pack]
            ],
        }

    def write(self, folder: Path, steps: list[Step], staged: bool) -> None:
        """Once built, `folder` holds the steps' objects and, if `staged`, verified packs."""
        self._install_tools(folder)
        goals = [step.output for step in steps]
        here = set(goals)
        lines = [_write_step(folder, step, "DEPFILE NEEDS", *here & {step.after}) for step in steps]
        for pack in self.packs if staged else ():
            step, needs = self._stage(pack)
            goals.append(step.output)
            lines.append(_write_step(folder, step, "NEEDS", *needs))
            destination = index.embedded_folder(self.package)
            lines.append(f"install(DIRECTORY packs/{pack.name} DESTINATION {destination})")
        name = index.module_name(self.package)
        lines.append(f"add_custom_target({name}_kernels ALL DEPENDS {' '.join(goals)})")
        start = Path(__file__).with_name("graph.cmake").read_text()
        write_if_changed(folder / "CMakeLists.txt", start + "\n".join(lines) + "\n")
        recipes = " ".join(map(_cmake_string, self.plan.recipe.files))
        watch = f"set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS {recipes})\n"
        write_if_changed(folder / "recipes.cmake", watch)

    def _install_tools(self, folder: Path) -> None:
        for_hopper = any(pack.target.target.platform == "cuda" for pack in self.packs)
        own = {path for i in self.plan.instances if i.own for path in (i.source, *i.own.include)}
        root = Path(os.path.commonpath([self.plan.recipe.folder, *own]))
        self.toolchain.install(folder / "tools", for_hopper, root)

    def _stage(self, pack: PackPlan) -> tuple[Step, list[str]]:
        manifest, done = f"objects/{pack.name}/manifest.json", f"objects/{pack.name}/staged"
        needs = [manifest, *map(pack.object_of, self.packs[pack])]
        if pack.simulated:  # a twin is held to the limits of the kernel that it stands for
            on_gpu = pack._replace(simulated=False)
            needs += [_SIMULATOR, *(on_gpu.object_of(i) for i in self.packs[pack] if i.own)]
        lines = [step_command("stage", manifest, f"packs/{pack.name}"), ["touch", done]]
        return Step(done, lines, {manifest: json.dumps(self.manifest(pack))}), needs


def _write_step(folder: Path, step: Step, *cmake_words: str) -> str:
    for name, text in step.inputs.items():
        write_if_changed(folder / name, text)
    script = " &&\n".join(map(shlex.join, step.commands))
    if step.advice:
        script += f" ||\n{{ echo {shlex.quote(step.advice)}; exit 1; }}"
    write_if_changed(folder / f"{step.output}.sh", script + "\n")
    return f"hipwright_step({' '.join((step.output, *cmake_words))})"


def _cmake_string(path: Path) -> str:
    return '"' + re.sub(r'[\\"$;]', r"\\\g<0>", str(path)) + '"'
