import re

import pytest
from building import GEMM, assembly_of

TILE = f'{GEMM}tile = "128x128"\nlayouts = ["rc"]\n'


@pytest.mark.parametrize("name", ["gfx942", "gfx1100"])
@pytest.mark.parametrize("pipeline", ["v1", "v2"])
def test_interwave_is_another_schedule_of_the_same_arithmetic(tmp_path, name, pipeline):
    intrawave, interwave = (
        assembly_of(tmp_path, f'{TILE}pipeline = "{pipeline}"\nscheduler = "{scheduler}"', name)
        for scheduler in ("intrawave", "interwave")
    )
    assert "s_setprio" not in intrawave
    assert re.search(r"(?s)s_barrier.*s_setprio 1.*v_(mfma|wmma).*s_setprio 0", interwave)
    assert interwave.count("s_barrier") > intrawave.count("s_barrier")
    multiplies = [len(re.findall("v_mfma|v_wmma", text)) for text in (intrawave, interwave)]
    assert multiplies[0] == multiplies[1] > 0


@pytest.mark.parametrize(
    ("name", "instruction"),
    [
        ("gfx908", "v_mfma_f32_16x16x16f16"),
        ("gfx942", "v_mfma_f32_16x16x16_f16"),
        ("gfx950", "v_mfma_f32_16x16x32_f16"),
        ("gfx1100", "v_wmma_f32_16x16x16_f16"),
        ("gfx1201", "v_wmma_f32_16x16x16_f16"),
    ],
)
def test_matrix_cores_with_128_bit_loads_and_stores(tmp_path, monkeypatch, name, instruction):
    monkeypatch.delenv("HIPWRIGHT_COMPILER", raising=False)  # clang 19 has no gfx950
    text = assembly_of(tmp_path, TILE, name)
    assert set(re.findall(r"v_(?:mfma|wmma)\w+", text)) == {instruction}
    for access in ("load", "store"):
        assert re.search(rf"(global|buffer)_{access}_(dwordx4|b128)", text)
