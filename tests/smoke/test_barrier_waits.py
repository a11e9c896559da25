"""LLVM drops the waits of fences that it thinks redundant, and the simulator would not notice."""

import re

import pytest
from building import ONE_GEMM, assembly_of

RECIPES = {
    "v1": f'{ONE_GEMM}pipeline = "v1"',
    "ring": f"{ONE_GEMM}stages = 3",
    "interwave": f'{ONE_GEMM}scheduler = "interwave"',
    "compute": ONE_GEMM.replace("64x64", "64x64x32") + 'pipeline = "compute"',
    "conv": '[[kernels]]\nfamily = "conv"\ntile = "128x128"\nspecialization = "buffered"',
}
WAIT = re.compile(r"(?:lgkmcnt\(|dscnt )(\w+)")


def barriers_reached_early(assembly):
    """Those that some path reaches with an access to LDS still on its way."""
    lines = re.findall(r"(?m)^(?:\.LBB\w+|\t[a-z].*)", assembly)
    # A place, and how many accesses have followed the one that is awaited. They finish in order.
    paths = [(at + 1, 0) for at, line in enumerate(lines) if re.match(r"\tds_(?!bpermute)", line)]
    seen, early = set(), set()
    while paths:
        at, later = path = paths.pop()
        name, *operands = lines[at].split()
        wait = WAIT.search(lines[at])
        if path in seen or name == "s_endpgm" or (wait and int(wait[1], 0) % 64 <= later):
            continue
        seen.add(path)
        if name in ("s_barrier", "s_barrier_signal"):
            early.add(at)
        if "branch" in name:
            paths.append((lines.index(operands[0]), later))
        if name != "s_branch":
            paths.append((at + 1, min(later + name.startswith("ds_"), 63)))
    return early


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("name", ["gfx942", "gfx1100", "gfx1201"])
def test_lds_is_awaited_on_every_path_to_a_barrier(tmp_path, name, recipe):
    assembly = assembly_of(tmp_path, RECIPES[recipe], name)
    assert not barriers_reached_early(assembly)
    assert barriers_reached_early(WAIT.sub("", assembly))
