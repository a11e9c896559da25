"""The ways in which a project can use hipwright: the scaffold, the backend, and CMake."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import cmake
import ninja
import numpy as np
import pytest
from building import ONE_GEMM
from shipping import build_wheels, load_wheels, write_package
from support import command, python

CMAKE_LISTS = """cmake_minimum_required(VERSION 3.26)
project(mine LANGUAGES NONE)
find_package(Hipwright CONFIG REQUIRED)
hipwright_add_kernels(PACKAGE mine RECIPE recipe.toml TARGETS gfx90a gfx1100)
install(FILES fill.hip DESTINATION extra)
"""


def backend_wheel(folder, ok=True, **settings):
    named = {f"hipwright.{key}": value for key, value in settings.items()}
    program = f"from hipwright.build.backend import build_wheel; build_wheel('.', {named!r})"
    path = os.pathsep.join([cmake.CMAKE_BIN_DIR, ninja.BIN_DIR, os.environ["PATH"]])
    result = python("-c", program, cwd=folder, ok=ok, env={"PATH": path})
    return names_in(*folder.glob("*.whl")) if ok else result.stderr


def names_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info" not in name}


def test_the_scaffold_passes_its_own_sessions_unchanged(tmp_path):
    pytest.importorskip("nox")
    command("init", folder := tmp_path / "my kernels")
    result = python("-m", "nox", "-s", "smoke", "extended", cwd=folder, env={"PYTHONPATH": ""})
    assert "1 passed" in result.stdout
    assert "21 passed" in result.stdout
    assert {wheel.name.split("_")[0] for wheel in folder.glob("dist/*")} == {"my"}


def test_the_backend_builds_only_the_packages_kernels_and_settings_stay_text(tmp_path):
    write_package(folder := tmp_path / "a é $x").rename(folder / "b;${c} é.toml")
    names = backend_wheel(folder, recipe="b;${c} é.toml", targets="gfx90a;gfx1100")
    assert {name for name in names if name.endswith(".hsaco")} == {
        f"mine_embedded/device_{target}/fill-{target}-VALUE_7.hsaco"
        for target in ("gfx90a", "gfx1100")
    }


def test_the_backend_keeps_to_the_size_budget(tmp_path):
    write_package(tmp_path, top="budgets.wheel_size = 100")
    assert "the budget is 100" in backend_wheel(tmp_path, ok=False)
    assert not list(tmp_path.glob("*.whl"))


def test_a_project_with_its_own_cmake(tmp_path):
    recipe = write_package(tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_LISTS)
    assert {"extra/fill.hip", "mine_embedded/device_gfx90a/index.json"} < backend_wheel(tmp_path)
    host, _ = build_wheels(recipe, tmp_path)
    assert names_in(host) == {"extra/fill.hip"}


def test_plain_cmake_follows_the_recipe(tmp_path):
    def run(*words):
        program = Path(cmake.CMAKE_BIN_DIR, "cmake")
        subprocess.run([program, *words], cwd=tmp_path, check=True, capture_output=True)

    recipe = write_package(tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_LISTS)
    found = f"-DHipwright_DIR={command('cmake-dir').stdout.strip()}"
    tools = [f"-DPython_EXECUTABLE={sys.executable}", f"-DCMAKE_MAKE_PROGRAM={ninja.BIN_DIR}/ninja"]
    run("-GNinja", "-Bbuild", found, *tools)
    recipe.write_text(recipe.read_text().replace("7", "8"))
    run("--build", "build")
    run("--install", "build", "--prefix", "site")
    assert (tmp_path / "site/mine_embedded/device_gfx1100/fill-gfx1100-VALUE_8.hsaco").exists()


def test_a_package_may_ship_our_families_beside_its_own(tmp_path):
    recipe = write_package(tmp_path, top=f'simulate = true\ndtypes = "fp16"\n{ONE_GEMM}')
    for wheel in build_wheels(recipe, tmp_path, targets="gfx1152"):
        shutil.unpack_archive(wheel, tmp_path, "zip")
    program = (
        "import hipwright as hw, numpy as np; hw.load('mine'); a = np.ones((3, 5), np.float16); "
        "print(hw.gemm(a, a.T, device='sim:gfx1152').sum())"
    )
    assert python("-c", program, cwd=tmp_path).stdout == "45.0\n"


@pytest.mark.parametrize("compiler", ["clang-19", "clang-22"])
def test_a_system_clang(tmp_path, monkeypatch, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    top = f'simulate = true\ndtypes = "fp16"\ncompile.compiler = "{compiler}"\n{ONE_GEMM}'
    wheels = build_wheels(write_package(tmp_path, top=top), tmp_path)
    monkeypatch.setattr("hipwright.loading.package.PROVIDERS", [])  # keeps its GEMM from others
    out = np.zeros(3, np.int32)
    load_wheels(wheels, tmp_path, monkeypatch).kernel("fill")(
        out, grid=1, block=2, device="sim:gfx942"
    )
    assert out.tolist() == [7, 7, 0]
