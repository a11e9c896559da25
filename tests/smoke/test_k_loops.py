import json
import re
import shutil
from collections import Counter

import pytest
from building import ONE_GEMM, assembly_of, build, simulator_of
from support import command, integers

import hipwright as hw
from hipwright.build.k_loop import k_loop
from hipwright.runtime.index import installed_packs, read_pack
from hipwright.runtime.simulator import Simulator

A, B = integers(64, 256), integers(64, 256).T
MNEMONICS = {
    "matrix": "v_mfma|v_wmma",
    "lds_reads": "ds_read|ds_load",
    "lds_writes": "ds_write|ds_store",
    "global_loads": "global_load|buffer_load",
    "waits": "s_wait|s_barrier",
    "other": "",
}


def innermost_loop(assembly):
    """The instructions of the blocks that the compiler's comments put in the matrix loop."""
    blocks = re.split(r"(?m)^(?=\.LBB\d+_\d+:|; %bb)", assembly)

    def header(block):
        own = "Inner Loop Header" in block and re.match(r"\.L(\w+)", block)
        return (found := own or re.search(r"in Loop: Header=(\w+)", block)) and found[1]

    (loop,) = {header(block) for block in blocks if re.search(MNEMONICS["matrix"], block)}
    return re.findall(r"(?m)^\t([a-z].*)", "".join(b for b in blocks if header(b) == loop))


@pytest.mark.parametrize("name", ["gfx942", "gfx1100", "gfx1201"])
def test_the_decoded_loop_is_the_one_in_the_compilers_listing(tmp_path, name):
    build(tmp_path / "build", ONE_GEMM, name)
    pack = read_pack(tmp_path / f"build/packs/device_{name}")
    loop = k_loop(pack, pack.kernels[0])
    listed = Counter(
        next(kind for kind, start in MNEMONICS.items() if re.match(start, line))
        for line in innermost_loop(assembly_of(tmp_path, ONE_GEMM, name))
    )
    assert {kind: getattr(loop, kind) for kind in MNEMONICS} == listed
    traits = pack.kernels[0].traits
    mflop = 2 * traits["wave_tile"][0] * traits["wave_tile"][1] * traits["tile"][2] / 1e6
    others = listed.total() - listed["matrix"]
    assert loop.others_per_mflop == pytest.approx(others / mflop, abs=0.05)

    (shutil.copytree(pack.folder, tmp_path / "bad") / pack.kernels[0].file).write_bytes(b"\x7fELF")
    with pytest.raises(hw.Error, match="is damaged"):
        k_loop(read_pack(tmp_path / "bad"), pack.kernels[0])


def test_inspect_reports_the_loop_as_static_counts(sim):
    pack = next(pack for pack in installed_packs() if pack.label == str(sim.target_id))
    kernel = next(kernel for kernel in pack.kernels if "tile" in kernel.traits)
    loop = k_loop(pack, kernel)
    record = json.loads(command("inspect", "--kernel", kernel.id, "--json").stdout)
    assert record["static_k_loop"] == loop._asdict()
    row = " +".join(map(str, (kernel.id, *loop)))
    assert re.search(f"(?s)Static counts.*{row}", command("inspect").stdout)


def one_tile(family, tile, more='layouts = ["rc"]'):
    return f'[[kernels]]\nfamily = "{family}"\ntile = "{tile}"\n{more}\n'


@pytest.mark.parametrize(
    ("name", "recipe", "most"),
    [
        ("gfx942", one_tile("gemm", "256x256") + 'pipeline = "compute"', 45),
        ("gfx942", one_tile("gemm", "128x128"), 95),
        ("gfx942", one_tile("grouped_gemm", "128x128"), 95),
        ("gfx942", one_tile("conv", "128x128", 'specialization = "buffered"'), 120),
        ("gfx1100", one_tile("gemm", "128x128"), 340),
        ("gfx1100", one_tile("gemm", "256x128"), 220),
    ],
)
def test_the_loops_stay_short(tmp_path, monkeypatch, name, recipe, most):
    monkeypatch.delenv("HIPWRIGHT_COMPILER", raising=False)
    build(tmp_path, recipe, name)
    pack = read_pack(tmp_path / f"packs/device_{name}")
    (loop,) = filter(None, (k_loop(pack, kernel) for kernel in pack.kernels))
    assert loop.others_per_mflop <= most
    assert loop.scratch_bytes == 0


@pytest.mark.parametrize("name", ["gfx942", "gfx1100"])
def test_a_ring_of_stages_waits_only_for_its_oldest(tmp_path, monkeypatch, name):
    monkeypatch.delenv("HIPWRIGHT_COMPILER", raising=False)
    text = assembly_of(tmp_path, f"{ONE_GEMM}stages = 3", name)
    loop = "\n".join(innermost_loop(text))
    loads = len(re.findall(MNEMONICS["global_loads"], loop))
    assert set(re.findall(r"vmcnt\((\d+)\)", loop)) == {str(loads * 2 // 3)}


def conflicts_of(device, solution):
    hw.gemm(A, B, device=device, solution=solution, partition="data-parallel")
    return device.banks[solution.id].conflicts


def test_no_gemm_has_bank_conflicts(device):
    counting = Simulator(device.name, device.target_id, banks=1)
    solutions = hw.gemm.solutions(A, B, device=counting)
    found = [conflicts_of(counting, s) for s in solutions]
    assert {s.kernel.traits["layouts"][0] for s in solutions} == {"rc", "rr", "cc", "cr"}
    for reads, read_cycles_lost, writes, write_cycles_lost in found:
        assert min(reads, writes) > read_cycles_lost == write_cycles_lost == 0
    hw.gemm(A, B, device=device)
    assert not device.banks


def test_the_counter_sees_a_planted_conflict(kernels, tmp_path):
    """With no swizzle, a phase's eight rows of 128 bytes fall into two groups of banks."""
    header = kernels / "pipelines/lds_tile.h"
    header.write_text(header.read_text().replace("k_byte ^ twist", "k_byte ^ 0 * twist"))
    build(tmp_path, f"simulate = true\n{ONE_GEMM}")
    device = simulator_of(tmp_path / "site", banks=1)
    found = conflicts_of(device, *hw.gemm.solutions(A, B, device=device))
    waves, tiles_of_k, reads, phases = 4, 4, 8, 8
    assert found.reads == waves * tiles_of_k * reads
    assert (found.read_cycles_lost, found.write_cycles_lost) == (found.reads * phases * 3, 0)


def test_profile_prints_the_conflicts(sim):
    arguments = ("profile", "64x64x128", "--device", f"{sim},banks=1", "--json")
    report = json.loads(command(*arguments).stdout)
    assert report["bank_conflicts"].keys() == {result["solution"] for result in report["results"]}
