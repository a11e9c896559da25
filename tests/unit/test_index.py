"""Damaged installations give an error that says to reinstall, and never a crash."""

import json
import shutil

import pytest
from building import simulator_of
from hypothesis import given
from hypothesis import strategies as st
from properties import quick
from support import integers

import hipwright as hw
from hipwright.runtime.index import INDEX, read_pack
from hipwright.runtime.library import library_of

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


@pytest.fixture
def pack(sim, tmp_path):
    folder = library_of(sim).packs[0].folder
    return shutil.copytree(folder, tmp_path / f"hipwright_sim_{sim.target_id.slug}")


def multiply(pack, sim):
    device = simulator_of(pack.parent, str(sim.target_id))
    return hw.gemm(integers(8, 16), integers(8, 16).T, device=device)


@quick
@given(st.data())
def test_an_index_with_any_one_value_changed_is_read_or_refused(sim, pack, data):
    index = json.loads((library_of(sim).packs[0].folder / INDEX).read_text())
    index["kernels"] = index["kernels"][:2]
    holder = data.draw(st.sampled_from([index, index["kernels"][0]]))
    holder[data.draw(st.sampled_from(sorted(holder)))] = data.draw(JSON)
    (pack / INDEX).write_text(json.dumps(index))
    try:
        kernels = read_pack(pack).kernels
    except hw.NoKernelError as error:
        assert str(pack / INDEX) in str(error)  # noqa: PT017
    else:
        assert [kernel.id for kernel in kernels] == [record["id"] for record in index["kernels"]]


@pytest.mark.parametrize("pattern", [INDEX, "gemm-*"])
@pytest.mark.parametrize("kept", [0, 1000])
def test_a_truncated_file(sim, pack, pattern, kept):
    for path in pack.glob(pattern):
        path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(hw.Error, match=r"damaged.*Reinstall"):
        multiply(pack, sim)


def test_a_newer_format(sim, pack):
    (pack / INDEX).write_text('{"format": 99}')
    with pytest.raises(hw.NoKernelError, match=r"format 99.*Upgrade"):
        multiply(pack, sim)


def test_code_objects_load_on_first_use(sim, pack):
    for path in pack.glob("conv-*"):
        path.unlink()
    assert multiply(pack, sim).any()
