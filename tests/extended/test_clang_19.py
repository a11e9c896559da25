"""The built-in kernels under clang 19."""

import shutil

import pytest
from building import ONE_GEMM, assembly_of, build

ENTRIES = {
    "gemm": 'tile = "128x128"\nlayouts = ["rc"]',
    "grouped_gemm": 'tile = "128x128"\nlayouts = ["rc"]',
    "conv": 'tile = "128x128"\nspecialization = "buffered"',
}


@pytest.fixture(autouse=True)
def clang_19(monkeypatch):
    if not shutil.which("clang-19"):
        pytest.skip("clang-19 is not installed")
    monkeypatch.setenv("HIPWRIGHT_COMPILER", "clang-19")


@pytest.mark.parametrize("name", ["gfx942", "gfx1100"])
@pytest.mark.parametrize("family", ENTRIES)
def test_each_family_builds(tmp_path, family, name):
    built = build(tmp_path, f'[[kernels]]\nfamily = "{family}"\n{ENTRIES[family]}', name)
    assert any(file.startswith(f"{family}-{name}") for file in built)


def test_there_is_no_sdwa_for_the_emulator_to_misread(tmp_path):
    assembly = assembly_of(tmp_path, ONE_GEMM, "gfx942")
    assert "v_mfma" in assembly
    assert "_sdwa" not in assembly
