"""The HIP launcher, on a stub of the runtime: which code it loads, and what it asks for."""

import json
import re
import shutil

import pytest
from building import NATIVE, ONE_GEMM, build, run_all, toolchain
from support import fake_topology, python

from hipwright.targets import TARGETS

PRELUDE = """
import ctypes, os, pathlib, sys, numpy as np, hipwright as hw
from hipwright import dtypes
from hipwright.runtime import index, probe
from hipwright.runtime.arrays import RawArray

probe.TOPOLOGY, probe.NVIDIA_CONTROL = pathlib.Path("topology"), pathlib.Path("none")
index._on_path = pathlib.Path(os.environ["SITE"]).glob  # and none that are installed
host = np.ones((64, 4096), "f2")

def on(device, address, *shape):
    return RawArray(address << 32, shape, (shape[1], 1), dtypes.FP16, device)

def multiply(device="hip:0", **settings):
    a, b, out = on(device, 1, 64, 4096), on(device, 2, 4096, 64), on(device, 3, 64, 64)
    hw.gemm(a, b, out=out, **settings)

def refusal(call, *arguments, **settings):
    try:
        call(*arguments, **settings)
    except hw.Error as error:
        print(error)
"""
PLAIN = f"""{ONE_GEMM}
[[kernels]]
family = "grouped_gemm"
targets = ["gfx1100"]
tile = "64x64"
layouts = ["rc"]
"""
WITH_SUFFIX = '[[kernels]]\nfamily = "gemm"\ntargets = ["{}"]\ntile = "{}"\nlayouts = ["rc"]\n'


@pytest.fixture(scope="module")
def stub(tmp_path_factory):
    folder, tools = tmp_path_factory.mktemp("stub"), toolchain()
    (folder / "lib").mkdir()
    compile_c = ["-fPIC", "-w", "-fno-stack-protector", "-c", NATIVE / "stub_hip.c", "-o", "stub.o"]
    link = ["-shared", "stub.o", "-o", "lib/libamdhip64.so"]
    run_all([[*tools.clang, *compile_c], [*tools.lld, *link]], folder)
    build(folder, PLAIN, "gfx90a,gfx1100")
    return folder


@pytest.fixture
def run(stub, tmp_path):
    """Runs a program on a machine with these GPUs. Gives what it printed and the calls it made."""

    def run(program, devices="gfx1100", hardware=(), site=stub / "site", **env):
        shutil.rmtree(tmp_path / "topology", ignore_errors=True)
        fake_topology(tmp_path / "topology", hardware)
        machine = {"STUB_DEVICES": devices, "STUB_VERSION": 60_400_000, "SITE": site}
        env = machine | {"LD_PRELOAD": stub / "lib/libamdhip64.so"} | env
        result = python("-c", PRELUDE + program, env=env, cwd=tmp_path)
        calls = [
            {"call": line.split()[0]} | {k: int(v) for k, v in re.findall(r"(\w+)=(\d+)", line)}
            for line in result.stderr.splitlines()
        ]
        return result.stdout, calls

    return run


def values(calls, name, key):
    return [call[key] for call in calls if name in call["call"]]


@pytest.mark.parametrize("devices", [["gfx1036", "gfx1100"], ["gfx1100", "gfx1036"]])
def test_an_integrated_gpu_beside_a_discrete_one(run, devices):
    good, bad = devices.index("gfx1100"), devices.index("gfx1036")
    program = f"hw.gemm(host, host.T); multiply('hip:{good}'); refusal(multiply, 'hip:{bad}')"
    printed, calls = run(program, ",".join(devices))
    assert "gfx1036 has no matrix cores" in printed
    assert set(values(calls, "Launch", "device")) == {good}
    assert set(values(calls, "Load", "machine")) == {TARGETS["gfx1100"].machine}


@pytest.mark.parametrize("name", ["gfx900", "gfx906", "gfx909", "gfx90c"])
def test_not_every_gfx9_gets_mfma(run, name):
    printed, calls = run("refusal(hw.gemm, host, host.T)", name)
    assert (f"{name} has no matrix cores (MFMA" in printed, calls) == (True, [])


def test_a_gpu_without_its_wheel_is_told_how_to_get_it(run):
    printed, _ = run("refusal(hw.gemm, host, host.T)", "gfx1151")
    assert re.search(r"hip:0 \(gfx1151.*Installed: gfx1100, gfx90a.*build.*gfx1151", printed)


def test_a_gpu_without_a_runtime_does_not_fall_to_a_simulator(run):
    hide = "from hipwright.runtime import hip; hip._candidates = list\n"
    printed, _ = run(f"{hide}refusal(hw.gemm, host, host.T)", hardware=["gfx1100"])
    assert "gfx1100 but no HIP runtime" in printed


def test_packs_with_and_without_a_suffix_serve_together(run, stub, tmp_path):
    entries = WITH_SUFFIX.format("gfx90a:xnack-", "128x64") + WITH_SUFFIX.format(
        "gfx90a:xnack+", "64x128"
    )
    build(tmp_path, entries, "gfx90a:xnack-,gfx90a:xnack+")
    (tmp_path / "site/hipwright_device_gfx90a").symlink_to(stub / "packs/device_gfx90a")
    program = """
for pack in index.installed_packs():
    print(pack.label, end=" ")
    refusal(multiply, solution=pack.kernels[0].id)
    print()"""
    printed, _ = run(program, "gfx90a:sramecc+:xnack-", site=tmp_path / "site")
    refused = {line.split()[0]: "not a solution" in line for line in printed.splitlines() if line}
    assert refused == {"gfx90a": False, "gfx90a:xnack-": False, "gfx90a:xnack+": True}


def test_an_override_within_a_generation_works_and_shows_both(run):
    program = "multiply(); print(hw.devices()[0])"
    printed, calls = run(program, hardware=["gfx1103"], HSA_OVERRIDE_GFX_VERSION="11.0.0")
    assert re.search("gfx1100.*really a gfx1103", printed)
    assert values(calls, "Launch", "grid")


@pytest.mark.parametrize(
    ("physical", "override", "complaint"),
    [("gfx1201", "11.0.0", "gfx1201 pose as a gfx1100"), ("gfx1100", "", "^$")],
)
def test_an_override_across_generations_is_refused(run, physical, override, complaint):
    printed, calls = run(
        "refusal(multiply)", hardware=[physical], HSA_OVERRIDE_GFX_VERSION=override
    )
    assert re.search(complaint, printed)
    assert bool(calls) != bool(override)


def test_code_object_version_6_on_an_older_runtime(run, stub, tmp_path):
    build(tmp_path, f"compile.code_object_version = 6\n{ONE_GEMM}", "gfx1100")
    for folder, version in ((stub, 5), (tmp_path, 6)):
        objects = folder.glob("packs/device_gfx1100/*.hsaco")
        assert {path.read_bytes()[8] + 2 for path in objects} == {version}
        printed, calls = run("refusal(multiply)", site=folder / "site", STUB_VERSION=60_200_000)
        assert bool(re.search(r"version 6.*HIP 6\.2", printed)) == (not calls) == (version == 6)


@pytest.mark.parametrize("theirs_first", [True, False])
def test_the_runtime_is_pytorchs_and_never_a_second_copy(run, stub, tmp_path, theirs_first):
    (tmp_path / "torch/lib").mkdir(parents=True)
    if not theirs_first:  # so that it is the PyTorch that would be imported
        (tmp_path / "torch/__init__.py").touch()
    theirs = shutil.copy(stub / "lib/libamdhip64.so", tmp_path / "torch/lib")
    steps = [f"ctypes.CDLL({theirs!r})", "multiply(stream=7)"][:: 1 if theirs_first else -1]
    program = "\n".join([*steps, "print(open('/proc/self/maps').read())"])
    printed, calls = run(program, LD_PRELOAD="", ROCM_PATH=stub, LD_LIBRARY_PATH=stub / "lib")
    assert set(re.findall(r"/\S*libamdhip64\S*", printed)) == {theirs}
    assert set(values(calls, "Launch", "stream")) == {7}


@pytest.mark.parametrize("name", ["gfx90a", "gfx1100"])
def test_workgroups_have_the_size_that_the_code_was_built_for(run, stub, name):
    _, calls = run("multiply(partition='data-parallel')", name)
    kernel = json.loads((stub / f"packs/device_{name}/index.json").read_text())["kernels"][0]
    (m, n, _), (wave_m, wave_n) = kernel["traits"]["tile"], kernel["traits"]["wave_tile"]
    waves = m * n // (wave_m * wave_n)
    assert values(calls, "Launch", "block")[-1] == waves * TARGETS[name].wave_size


def test_each_stream_gets_its_own_workspace_and_gives_it_back(run):
    _, calls = run("for stream in (0, 7, 0): multiply(splits=4, stream=stream)")
    assert values(calls, "Malloc", "stream") == values(calls, "Free", "stream") == [0, 7, 0]
    assert values(calls, "Malloc", "address") == values(calls, "Free", "address")
    assert len(set(values(calls, "Malloc", "address"))) == 3


def test_a_first_call_under_capture_stays_on_its_stream(run):
    _, calls = run("multiply(splits=4, stream=13)")
    work = [call for call in calls if call["call"] != "hipModuleLoadData"]
    assert {call["stream"] for call in work} == {13}
    assert {c["call"] for c in work} == {"hipMallocAsync", "hipModuleLaunchKernel", "hipFreeAsync"}


def test_a_list_is_captured_only_once_prepared(run):
    program = """
lists = {name: [on("hip:0", at, 8, 8)] for at, name in enumerate(("a", "b", "out"), 1)}
refusal(hw.grouped_gemm, **lists, stream=13)
prepared = hw.grouped_gemm.prepare(**lists)
prepared(stream=13)"""
    printed, calls = run(program)
    assert ".prepare(" in printed
    assert {call["call"] for call in calls if call.get("stream") == 13} == {"hipModuleLaunchKernel"}


def test_experts_need_no_word_from_the_device(run):
    program = """
experts = RawArray(2 << 32, (4, 8, 8), (64, 1, 8), dtypes.FP16, "hip:0")
offsets = RawArray(4 << 32, (4,), (1,), dtypes.INT32, "hip:0")
hw.grouped_gemm(on("hip:0", 1, 9, 8), experts, offsets=offsets, out=on("hip:0", 3, 9, 8))"""
    _, calls = run(program)
    assert values(calls, "Launch", "grid")
    assert not [call for call in calls if re.search("Memcpy|Synchronize", call["call"])]


def test_a_failed_launch_is_an_error_and_frees_its_memory(run):
    printed, calls = run("refusal(hw.gemm, host, host.T, splits=2)", STUB_FAILS=1)
    assert "hipModuleLaunchKernel failed with hipErrorLaunchFailure (719)" in printed
    taken = values(calls, "Malloc", "address")
    assert taken
    assert sorted(taken) == sorted(values(calls, "Free", "address"))
