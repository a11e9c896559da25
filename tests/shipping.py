"""Builds and loads packages of other people's kernels."""

import shutil
import sys
import tomllib
import zipfile
from pathlib import Path

import hipwright as hw
from hipwright.build.builder import Builder
from hipwright.recipe.model import Recipe
from hipwright.recipe.plan import make_plan
from hipwright.recipe.reading import read_recipe

PACKAGES = Path(__file__).with_name("packages")
FILL = "__global__ void fill(int* out) { out[threadIdx.x] = VALUE; }\n"
FILL_ENTRY = '[[kernels]]\nname = "fill"\nsource = "fill.hip"\ndtypes = []\n'


def write_package(folder, source=FILL, entry="matrix = { VALUE = 7 }", top="", name="mine"):
    """A package with one source, for gfx942. Returns its recipe."""
    folder.mkdir(parents=True, exist_ok=True)
    project = (PACKAGES / "acme/pyproject.toml").read_text().replace("acme", name)
    (folder / "pyproject.toml").write_text(project)
    (folder / "fill.hip").write_text(source)
    (folder / "recipe.toml").write_text(f'targets = ["gfx942"]\n{top}\n{FILL_ENTRY}{entry}\n')
    return folder / "recipe.toml"


def copy_of(package, folder):
    return shutil.copytree(PACKAGES / package, folder / package) / "recipe.toml"


def plan_in(folder, text, targets="gfx942", dtypes="fp16"):
    (folder / "fill.hip").touch()
    recipe = Recipe.model_validate(tomllib.loads(text), context={"folder": folder})
    return make_plan(recipe, targets, dtypes)


def build_wheels(recipe, folder, targets=None, compiled=None):
    """Into `folder`/dist. The names of the objects that it compiles are added to `compiled`."""

    def progress(done, total, step):
        if compiled is not None and step.endswith((".hsaco", ".so")):
            compiled.append(Path(step).name)

    plan = make_plan(read_recipe(recipe), targets)
    return Builder(plan, folder / "build", progress=progress).wheels(folder / "dist")


def load_wheels(wheels, site, monkeypatch):
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)
    monkeypatch.setattr(sys, "path", [str(site), *sys.path])
    return hw.load(wheels[0].name.partition("-")[0])


def contents(folder):
    return {wheel.name: wheel.read_bytes() for wheel in Path(folder).glob("*.whl")}
