import pytest

pytest.importorskip("torch")

from torch_cases import FUNCTIONS, assert_compiles_once


@pytest.mark.parametrize("function", FUNCTIONS)
def test_compiles_whole_with_dynamic_shapes(sim, function):
    assert_compiles_once(function, "inductor", device=sim.name)
