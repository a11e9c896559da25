"""Plans and builds small recipes of a test's own."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest.mock import patch

from hipwright.build.commands import built_in_step
from hipwright.build.compile import compile_plan
from hipwright.build.toolchain import find_toolchain
from hipwright.families.shared.entry import kernel_sources
from hipwright.recipe.model import CompileSettings, Recipe
from hipwright.recipe.plan import make_plan
from hipwright.runtime.library import library_of
from hipwright.runtime.simulator import Simulator
from hipwright.targets import TargetId

NATIVE = Path(__file__).with_name("native")
GEMM = '[[kernels]]\nfamily = "gemm"\n'
ONE_GEMM = f'{GEMM}tile = "64x64"\nlayouts = ["rc"]\n'


def plan_of(text=GEMM, targets="gfx942", dtypes="fp16"):
    return make_plan(Recipe.model_validate(tomllib.loads(text)), targets, dtypes)


def build(folder, text=ONE_GEMM, targets="gfx942", dtypes="fp16"):
    """Leaves the packs in `folder`/site, as wheels would install them. Returns what it compiled."""
    steps = []
    plan = plan_of(text, targets, dtypes)
    compile_plan(plan, "hipwright", folder, 2, lambda done, total, step: steps.append(Path(step)))
    (folder / "site").mkdir(exist_ok=True)
    for pack in (folder / "packs").iterdir():
        if not (link := folder / "site" / f"hipwright_{pack.name}").exists():
            link.symlink_to(pack)
    return {step.name for step in steps if step.suffix in (".hsaco", ".so")}


def simulator_of(site, target="gfx942", **settings):
    """A simulator that has the kernels in `site`, and not the installed ones."""
    device = Simulator(f"sim:{target}", TargetId.of(target), **settings)
    with patch.object(sys, "path", [str(site)]):
        library_of(device)
    return device


def built_simulator(folder, text, target="gfx942", dtypes="fp16"):
    build(folder, f"simulate = true\n{text}", target, dtypes)
    return simulator_of(folder / "site", target)


def toolchain():
    return find_toolchain(CompileSettings())


def run_all(commands, folder):
    for words in commands:
        subprocess.run(words, cwd=folder, check=True)


def use_copy_of_kernels(copy, monkeypatch):
    shutil.copytree(kernel_sources(), copy)
    for name, module in list(sys.modules.items()):
        if name.startswith("hipwright.") and "kernel_sources" in vars(module):
            monkeypatch.setattr(module, "kernel_sources", lambda: copy)
    return copy


def assembly_of(folder, text, target):
    """Of the recipe's one instance."""
    (instance,) = plan_of(text, target).instances
    toolchain().install(folder / "tools", with_ptxas=False, source_root=folder)
    (words,) = built_in_step(toolchain(), instance, False, "kernel.s").commands
    run_all([["-S" if word == "-c" else word for word in words]], folder)
    return (folder / "kernel.s").read_text()
