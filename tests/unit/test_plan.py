import pytest
from building import GEMM, ONE_GEMM, plan_of
from support import FAMILIES, ROOT, fake_topology

import hipwright as hw
from hipwright.families.conv.model import ConvAlgorithm, ConvEntry, ConvSignature
from hipwright.recipe.model import Recipe
from hipwright.recipe.plan import make_plan
from hipwright.recipe.reading import read_recipe
from hipwright.runtime import probe
from hipwright.targets import TARGETS

CONV = '[[kernels]]\nfamily = "conv"\n'
MATRIX_TARGETS = [name for name, target in TARGETS.items() if target.matrix]


@pytest.fixture(autouse=True)
def hardware(monkeypatch, tmp_path):
    """A machine with no GPU and no variables, until a test gives it some."""
    for name in ("GPU_TARGETS", "PYTORCH_ROCM_ARCH", probe.OVERRIDE):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(probe, "TOPOLOGY", tmp_path)
    monkeypatch.setattr(probe, "NVIDIA_CONTROL", tmp_path / "none")
    return lambda *targets: fake_topology(tmp_path, targets)


def built(*arguments, **keywords):
    return [str(target) for target in plan_of(*arguments, **keywords).built_targets]


@pytest.mark.parametrize("name", MATRIX_TARGETS)
def test_every_cell_is_built_or_has_a_reason(name):
    kinds = {"fp16", "bf16", "fp8", "bf8", "fp32", "int8"}
    plan = make_plan(read_recipe(ROOT / "recipes/default.toml"), name, ",".join(kinds))
    has = {"fp16", "bf16", "int8"}
    has |= {"fp8", "bf8"} if name in ("gfx942", "gfx950", "gfx1200", "gfx1201", "sm_90a") else set()
    has |= {"fp32"} if name in ("gfx908", "gfx90a", "gfx942", "gfx950") else set()
    assert {(i.family, i.dtype) for i in plan.instances} == {(f, k) for f in FAMILIES for k in has}
    assert {(skip.family, skip.dtype, skip.reason) for skip in plan.skipped} == {
        (family, kind, f"{name} has no {kind} matrix instruction")
        for family in FAMILIES
        for kind in kinds - has
    }


@pytest.mark.parametrize("name", ["gfx900", "gfx906", "gfx909", "gfx90c", "gfx1030"])
def test_a_part_without_matrix_cores_is_refused_by_name(name):
    with pytest.raises(hw.RecipeError, match=f"{name} has no matrix cores"):
        plan_of(targets=f"gfx942,{name}")


def test_a_family_passes_over_such_parts():
    plan = plan_of(targets="gfx9")
    assert list(map(str, plan.built_targets)) == ["gfx908", "gfx90a", "gfx942", "gfx950"]
    assert ("gemm", "gfx906", "fp16", "gfx906 has no matrix cores (MFMA or WMMA)") in plan.skipped


@pytest.mark.parametrize(
    ("text", "targets", "dtypes", "reason"),
    [
        (GEMM, "gfx942,gfx1100", "fp8", "gfx1100 would get no kernel.*no fp8"),
        (GEMM, "gfx11", "fp8", "plan has no kernel.*no fp8"),
        (GEMM, "gfx942", "float8_e4m3fn", "gfx942 has float8_e4m3fnuz"),
        ("", "gfx9", "fp16", r"lists no \[\[kernels\]\]"),
        (GEMM, "native", "fp16", "Name the targets"),
    ],
)
def test_nothing_to_build_is_an_error(text, targets, dtypes, reason):
    with pytest.raises(hw.RecipeError, match=reason):
        plan_of(text, targets, dtypes)


def test_where_targets_come_from(monkeypatch, hardware):
    assert built(targets=None) == ["gfx942", "gfx1100"]
    hardware("gfx1036", "gfx1201")
    assert built(targets=None) == built(targets="native") == ["gfx1201"]
    monkeypatch.setenv("PYTORCH_ROCM_ARCH", "gfx90a;gfx908")
    assert built(targets=None) == ["gfx90a", "gfx908"]
    monkeypatch.setenv("GPU_TARGETS", "gfx950")
    assert built(targets=None) == ["gfx950"]
    assert built(f'targets = "gfx1151"\n{GEMM}', None) == ["gfx1151"]
    assert built(f'targets = "gfx1151"\n{GEMM}', "gfx942") == ["gfx942"]


def test_named_targets_need_no_look_at_the_machine(monkeypatch):
    monkeypatch.setattr(probe, "TOPOLOGY", None)
    assert built(targets="gfx942") == ["gfx942"]


@pytest.mark.parametrize(("override", "target"), [("11.0.0", "gfx1100"), ("", "gfx1103")])
def test_native_follows_a_harmless_override(monkeypatch, hardware, override, target):
    hardware("gfx1103")
    monkeypatch.setenv(probe.OVERRIDE, override)
    assert built(targets="native") == [target]


def test_options_add_up_from_recipe_to_entry():
    text = f"""[compile]
options = ["-DALL"]
targets.gfx9 = ["-mllvm", "-amdgpu-early-inline-all"]
pipelines.v1 = ["-DV1"]
{ONE_GEMM}pipeline = "v1"
options = ["-DOWN"]
{ONE_GEMM}pipeline = "v2"
"""
    assert [" ".join(i.options) for i in plan_of(text, "gfx942,gfx1100").instances] == [
        "-DALL -mllvm -amdgpu-early-inline-all -DV1 -DOWN",
        "-DALL -mllvm -amdgpu-early-inline-all",
        "-DALL -DV1 -DOWN",
        "-DALL",
    ]


def test_fusions_and_stream_k_add_no_kernel():
    more = f'{GEMM}fusions = ["f"]\n[[kernels]]\nfamily = "streamk"\n[fusions.f]\nout = "acc**2"'
    assert plan_of(more).instances == plan_of().instances


@pytest.mark.parametrize("name", MATRIX_TARGETS)
@pytest.mark.parametrize("spatial_dims", [1, 2, 3])
def test_a_signature_alone_builds(name, spatial_dims):
    signature = ConvSignature(spatial_dims=spatial_dims, layouts=["channels_last"], dtypes="half")
    instances = make_plan(Recipe(kernels=[ConvEntry.of(signature)]), name).instances
    assert {(i.dtype, i.traits["spatial_dims"]) for i in instances} == {("fp16", spatial_dims)}


def test_an_algorithm_from_python_is_the_one_from_a_recipe():
    entry = ConvEntry.of(ConvSignature(), ConvAlgorithm(tile=(128, 128, 32), pipeline="v1"))
    (instance,) = make_plan(Recipe(kernels=[entry]), "gfx942", "fp16").instances
    assert [instance] == plan_of(f'{CONV}tile = "128x128x32"\npipeline = "V1"').instances


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('target = "gfx942"', "Unknown key 'target'. Did you mean 'targets'"),
        ('dtypes = ["fp61"]', "dtypes: Unknown dtype 'fp61'. Did you mean 'fp16'"),
        ('targets = ["gfx924"]', "targets: Unknown target 'gfx924'. Did you mean"),
        ('[[kernels]]\nfamily = "gem"', "unknown family 'gem'. Did you mean 'gemm'"),
        (f'{GEMM}tiles = "64x64"', r"kernels\[1\]: Unknown key 'tiles'. Did you mean 'tile'"),
        (f'{GEMM}pipeline = "comput"', r"kernels\[1\].pipeline: .* Did you mean 'compute'"),
        (f'{GEMM}fusions = ["gated"]', r"no \[fusions.gated\]"),
        ('[fusions.f]\nout = "acc + bais"\ntensors = ["bias"]', "fusions.f: .*Did you mean 'bias'"),
        (f'{CONV}merge_groups = 4\ntile = "64x64"', "has no 'tile'"),
        (f'{CONV}merge_groups = 2\nspecialization = "folded"', "one group at a time"),
        ("[kernels", "not valid TOML"),
    ],
)
def test_a_bad_recipe_names_the_file_the_key_and_a_remedy(tmp_path, text, complaint):
    (path := tmp_path / "récipe 1.toml").write_text(text)
    with pytest.raises(hw.RecipeError, match=f"récipe 1.toml: .*{complaint}"):
        read_recipe(path)


@pytest.mark.parametrize(
    ("keys", "name", "reason"),
    [
        ('tile = "256x256x128"', "gfx942", "bytes of LDS"),
        ('tile = "256x256x32"\nwave_tile = "128x128"', "gfx1100", "registers"),
        ('tile = "100x64"', "gfx942", "wave tile must divide"),
        ('tile = "64x64x48"', "gfx942", "power of two"),
        ('pipeline = "compute"\nscheduler = "interwave"', "gfx942", "intrawave only"),
        ('pipeline = "specialized"', "gfx1201", "Hopper's"),
        ('pipeline = "v1"', "sm_90a", "only pipeline"),
    ],
)
@pytest.mark.parametrize("entry", [GEMM, CONV])
def test_an_impossible_algorithm_is_refused_in_a_sentence(entry, keys, name, reason):
    with pytest.raises(hw.RecipeError, match=f"does not fit {name}: .*{reason}"):
        plan_of(entry + keys, name)
