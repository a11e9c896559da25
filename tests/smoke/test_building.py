"""From a recipe of one's own to kernels that run."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest
from building import ONE_GEMM, build, built_simulator, plan_of, simulator_of, toolchain
from support import assert_exact, integers, product

import hipwright as hw
from hipwright.runtime.library import library_of

GATED = """
fusions = ["gated"]
[fusions.gated]
tensors = ["bias", "gate"]
scalars = ["scale"]
out = "relu(scale * acc + bias) * gate"
"""


def test_a_compiler_may_print_a_line_above_its_version():
    printed = "HIP version: 6.3\nAMD clang version 18.0.0git (its source)"
    wrapped = replace(toolchain(), clang=["sh", "-c", f"echo '{printed}'"])
    assert (wrapped.major_version, wrapped.version) == (18, "AMD clang version 18.0.0git")


def test_a_recipes_own_fusion(tmp_path):
    device = built_simulator(tmp_path, ONE_GEMM + GATED)
    a, b, bias, gate = integers(20, 32), integers(32, 24), integers(24), integers(20, 24)
    operands = {"bias": bias, "gate": gate, "scale": 0.5}
    result = hw.gemm(a, b, fusion="gated", operands=operands, device=device)
    assert_exact(result, np.maximum(product(a, b) / 2 + bias, 0) * gate)


def test_every_description_is_a_recipe_for_the_same_instance(device, kind):
    for kernel in library_of(device).kernels.values():
        if kernel.dtype == kind:
            account = hw.describe(kernel.id, detailed=True)
            (entry,) = tomllib.loads(account)["kernels"]
            plan = plan_of(account, device.target_id.name, ",".join(entry["dtypes"]))
            (again,) = (
                i
                for i in plan.instances
                if (i.dtype, i.traits["b_dtype"]) == (kind, kernel.traits["b_dtype"])
            )
            assert (again.id, again.threads) == (kernel.id, kernel.threads)


def test_a_description_builds_the_same_bytes(sim, tmp_path):
    kernel = library_of(sim).of_family("conv")[0]
    account = hw.describe(kernel.id, detailed=True)
    again = library_of(built_simulator(tmp_path, account, sim.target_id.name, kernel.dtype))
    assert [k.sha256 for k in again.of_family("conv")] == [kernel.sha256]


def test_a_rebuild_compiles_what_changed_and_nothing_else(tmp_path, kernels):
    folder = tmp_path / "dossier d'été"
    everything = build(folder)
    (gemm,) = (name for name in everything if name.startswith("gemm"))
    assert build(folder) == set()
    with (kernels / "partitioners/stream_k.h").open("a") as header:
        header.write("// Changed.\n")
    assert build(folder) == {gemm}
    flagged = f'compile.options = ["-mllvm", "-amdgpu-early-inline-all"]\n{ONE_GEMM}'
    assert build(folder, flagged) == everything
    (added,) = build(folder, flagged + ONE_GEMM.replace("64x64", "128x64"))
    assert "128x64" in added
    assert build(folder, flagged) == set()
    assert {path.name for path in folder.glob("packs/*/*.hsaco")} == everything


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [("oops;", "oops"), ("__attribute__((device)) void nowhere(); nowhere();", "nowhere")],
)
def test_a_failed_build_names_the_instance_and_resumes(tmp_path, kernels, statement, complaint):
    good = (kernels / "gemm.hip").read_text()
    (kernels / "gemm.hip").write_text(good.replace("arguments) {", f"arguments) {{ {statement}", 1))
    with pytest.raises(hw.BuildError, match=f"(?s)gemm-gfx942-fp16-rc-64x64.*{complaint}"):
        build(tmp_path)
    finished = {path.name for path in tmp_path.glob("objects/*/[pm]*.hsaco")}
    (kernels / "gemm.hip").write_text(good)
    assert not build(tmp_path) & finished
    assert list(tmp_path.glob("packs/*/gemm-*"))


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("store(Address(8), 1);", r"thread \d+ of workgroup .* bad memory access at address 0x8"),
        ("lds_write(HW_LDS_BYTES + 16, 1);", "bad memory access"),
        ('for (;;) asm volatile("");', "hung"),
    ],
)
def test_a_kernel_that_faults_or_hangs_gives_an_error(sim, kernels, tmp_path, statement, complaint):
    source = (kernels / "gemm.hip").read_text()
    (kernels / "gemm.hip").write_text(
        source.replace("arguments) {", f"arguments) {{ {statement}", 1)
    )
    build(tmp_path, f"simulate = true\n{ONE_GEMM}")
    a = integers(8, 16)
    with pytest.raises(hw.DeviceError, match=complaint):
        hw.gemm(a, a.T, device=simulator_of(tmp_path / "site", seconds=1))
    assert_exact(hw.gemm(a, a.T, device=sim), product(a, a.T))
