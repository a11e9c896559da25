"""Each way to install, in a new environment, with pip's own build isolation."""

import shutil
import subprocess
import venv
import zipfile
from functools import partial

import pytest
from building import ONE_GEMM
from support import ROOT, command, python

EXAMPLE = ROOT / "examples/gemm.py"


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "une recette.toml"
    path.write_text(f'simulate = true\ndtypes = "fp16"\ntargets = "gfx942 gfx1100"\n{ONE_GEMM}')
    return path


@pytest.fixture(scope="module")
def wheels(recipe):
    folder = recipe.parent
    command("build", recipe, "-o", folder / "dist", "--build-dir", folder / "build")
    return {wheel.name.partition("-")[0]: wheel for wheel in (folder / "dist").glob("*.whl")}


@pytest.fixture
def fresh(tmp_path):
    """Runs the Python of a new environment, outside the checkout."""
    venv.create(tmp_path / "env", with_pip=True)
    executable = tmp_path / "env/bin/python"
    return partial(python, executable=executable, env={"PYTHONPATH": ""}, cwd=tmp_path)


@pytest.fixture
def checkout(tmp_path):
    def left_out(folder, names):
        return [".git", ".nox", ".venv", "build", "dist"] if folder == str(ROOT) else []

    return shutil.copytree(str(ROOT), tmp_path / "checkout", ignore=left_out)


@pytest.mark.parametrize("way", ["editable", "wheel", "sdist", "git"])
def test_pip(fresh, checkout, recipe, tmp_path, way):
    settings, source = [f"-Chipwright.recipe={recipe}", "-Chipwright.targets=MI300X"], checkout
    if way == "wheel":
        fresh("-m", "pip", "wheel", "--no-deps", checkout, *settings)
        (source,) = tmp_path.glob("*.whl")
    elif way == "sdist":
        python("-c", "from hipwright.build.backend import *; build_sdist('..')", cwd=checkout)
        (source,) = tmp_path.glob("*.tar.gz")
    elif way == "git":
        for words in ("init", "add .", "-c user.name=t -c user.email=t@example.com commit -m all"):
            subprocess.run(["git", *words.split()], cwd=checkout, check=True, capture_output=True)
        source = f"git+{checkout.as_uri()}"
    fresh("-m", "pip", "install", *["-e"] * (way == "editable"), source, *settings)
    assert "sim:gfx942" in fresh(EXAMPLE).stdout


def test_wheels_install_side_by_side_and_leave_cleanly(fresh, wheels, recipe, tmp_path):
    def files():
        return {path for path in (tmp_path / "env").rglob("*") if "__pycache__" not in path.parts}

    fresh("-m", "pip", "install", wheels["hipwright"])
    assert "no simulator" in fresh(EXAMPLE, ok=False).stderr
    assert "pip install '.[build]'" in fresh("-m", "hipwright", "build", recipe, ok=False).stderr
    before, others = files(), wheels.keys() - {"hipwright"}
    fresh("-m", "pip", "install", *(wheels[name] for name in others))
    assert "sim:gfx942" in fresh(EXAMPLE).stdout
    fresh("-m", "pip", "uninstall", "-y", "hipwright-sim-gfx942", "hipwright-device-gfx942")
    assert "sim:gfx1100" in fresh(EXAMPLE).stdout
    fresh("-m", "pip", "uninstall", "-y", *others)
    assert files() == before


def test_an_installed_hipwright_builds_the_same_wheels(fresh, wheels, recipe, tmp_path):
    fresh("-m", "pip", "install", f"{wheels['hipwright']}[build]")
    fresh("-m", "hipwright", "build", recipe)
    assert {w.name for w in tmp_path.glob("dist/*.whl")} == {w.name for w in wheels.values()}


def test_a_wheel_holds_only_its_own_target(wheels):
    with zipfile.ZipFile(wheels["hipwright_device_gfx942"]) as wheel:
        machines = {wheel.read(name)[48] for name in wheel.namelist() if name.endswith(".hsaco")}
    assert machines == {0x4C}
    assert "verified" in command("verify", *wheels.values()).stdout


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [("removed", "missing"), ("swapped", "its code is for gfx1100"), ("cut", "cannot be read")],
)
def test_verify_reads_the_code_itself(wheels, tmp_path, damage, complaint):
    ours, other = (zipfile.ZipFile(wheels[f"hipwright_device_{t}"]) for t in ("gfx942", "gfx1100"))
    foreign = other.read(next(name for name in other.namelist() if "/gemm-" in name))
    wheel = tmp_path / wheels["hipwright_device_gfx942"].name
    with ours, other, zipfile.ZipFile(wheel, "w") as copy:
        for name in ours.namelist():
            if "/gemm-" not in name or damage != "removed":
                copy.writestr(name, foreign if "/gemm-" in name else ours.read(name))
    if damage == "cut":
        wheel.write_bytes(wheel.read_bytes()[:5000])
    assert complaint in command("verify", wheel, ok=False).stderr


@pytest.mark.parametrize(
    ("arguments", "env", "complaint"),
    [([], {"HIPWRIGHT_COMPILER": "no-clang"}, "no compiler"), (["--dtypes=fp8"], {}, "no kernel")],
)
def test_no_kernels_means_no_wheel(recipe, tmp_path, arguments, env, complaint):
    assert complaint in command("build", recipe, *arguments, env=env, cwd=tmp_path, ok=False).stderr
    assert not list(tmp_path.rglob("*.whl"))
