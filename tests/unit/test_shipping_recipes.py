"""Entries for a source of one's own, recipes that extend others, and the job count."""

import os

import pytest
from shipping import FILL_ENTRY, plan_in, write_package
from support import ROOT, python

import hipwright as hw
from hipwright.build.jobs import job_count
from hipwright.build.shards import Shard, own_files
from hipwright.recipe.model import Recipe
from hipwright.recipe.plan import make_plan
from hipwright.recipe.reading import read_recipe
from hipwright.targets import TARGETS

TYPED = FILL_ENTRY.replace("dtypes = []\n", "")


@pytest.mark.parametrize(
    ("keys", "built", "reason"),
    [
        ('requires = ["mfma"]', "gfx90a gfx950", "gfx906 has no mfma"),
        ('requires = "wmma"', "gfx1100 gfx1201", "gfx950 has no wmma"),
        ('requires = ["fp8", "wave32"]', "gfx1201", "gfx950 has no wave32"),
        ('requires = ["wave64"]', "gfx906 gfx90a gfx950", "gfx1100 has no wave64"),
        ("lds_bytes = 100000", "gfx950", "gfx90a has 65536 bytes of LDS"),
        ('exclude = [{ target = ["gfx9", "gfx12"] }]', "gfx1100", "the entry excludes it"),
        ('targets = ["gfx950", "sm_90a"]', "gfx950", "built for AMD targets"),
    ],
)
def test_gating(tmp_path, keys, built, reason):
    everywhere = '[[kernels]]\nfamily = "gemm"\n' + FILL_ENTRY.replace('"fill"', '"other"')
    targets = "gfx906 gfx90a gfx950 gfx1100 gfx1201 sm_90a"
    plan = plan_in(tmp_path, f"{everywhere}{FILL_ENTRY}{keys}", targets)
    assert [str(i.target) for i in plan.instances if i.family == "fill"] == built.split()
    assert any(reason in skip.reason for skip in plan.skipped if skip.family == "fill")


def test_a_parameter_is_a_template_argument_or_else_a_macro(tmp_path):
    keys = 'function = "a::{name}<{dtype}, {N}>"\nmatrix = { N = [1, 2], FAST = true, OP = "x::y" }'
    excluded = 'exclude = [{ N = 2, dtype = "fp8" }]'
    plan = plan_in(tmp_path, f"{TYPED}{keys}\n{excluded}", "gfx942", "fp16,fp8")
    assert [instance.symbol for instance in plan.instances] == [
        "a::fill<__half, 1>",
        "a::fill<__half, 2>",
        "a::fill<__hip_fp8_e4m3_fnuz, 1>",
    ]
    assert plan.instances[0].defines == {"FAST": "true", "OP": "x::y", "DTYPE": "__half"}
    assert len({instance.id for instance in plan.instances}) == 3


HUGE = ", ".join(f"P{axis} = {list(range(100))}" for axis in range(6))


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        (f"matrix = {{ {HUGE} }}", "1,000,000,000,000 combinations"),
        ('requires = ["mfa"]', "Did you mean 'mfma'"),
        ('matrix = { V = "1; int x" }', "cannot stand here"),
        ('matrix = { "a b" = 1 }', "Use a C.. identifier"),
        ("matrix = { V = [] }", "at least 1 item"),
        ("matrix = { V = [1, 1] }", "listed twice"),
        ("matrix = { V = nan }", "finite number"),
        ("matrix = { dtype = 1 }", "cannot be a parameter"),
        ('function = "f<{BLOK}>"\nmatrix = { BLOK2 = 1 }', "there is no {BLOK}"),
        ("matrix = { V = 1 }\nexclude = [{ V = 2 }]", "V is never 2"),
        ('include = ["nowhere"]', "There is no .*nowhere"),
        (f'{FILL_ENTRY}options = ["-O1"]', "would both be fill-gfx942"),
    ],
)
def test_a_bad_entry_is_refused(tmp_path, entry, complaint):
    with pytest.raises(hw.RecipeError, match=complaint):
        make_plan(read_recipe(write_package(tmp_path, entry=entry)))


def test_a_recipe_extends_one_in_another_folder(tmp_path):
    write_package(tmp_path / "base", top='simulate = true\n[compile]\noptions = ["-O2"]')
    (child := tmp_path / "child.toml").write_text(
        'extends = "base/recipe.toml"\ntargets = "gfx1100"\n'
        '[compile]\ncode-object-version = 6\n[[kernels]]\nfamily = "gemm"\n'
    )
    recipe = read_recipe(child)
    plan = make_plan(recipe)
    assert (recipe.simulate, recipe.compile.code_object_version) == (True, 6)
    assert {(str(i.target), i.options) for i in plan.instances} == {("gfx1100", ("-O2",))}
    assert plan.instances[0].family == "gemm"
    assert plan.instances[-1].source == tmp_path / "base/fill.hip"


def test_recipes_that_extend_each_other_are_refused(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "b.toml"')
    (tmp_path / "b.toml").write_text('extends = "a.toml"')
    with pytest.raises(hw.RecipeError, match="extend one another without end"):
        read_recipe(tmp_path / "a.toml")


def test_a_recipe_survives_being_written_out(tmp_path):
    (path := tmp_path / "pinned.toml").write_text(
        '[[kernels]]\nfamily = "gemm"\ntile = "64x64"\npipeline = "compute"\nfusions = ["f"]\n'
        '[fusions.f]\nout = "acc * 2"\n[budgets]\nwheel_size = "1 MiB"\n'
    )
    recipe = read_recipe(path)
    assert Recipe.model_validate(recipe.as_written()).model_dump() == recipe.model_dump()


def test_the_release_has_every_target_with_matrix_cores():
    plan = make_plan(read_recipe(ROOT / "recipes/release.toml"))
    assert set(map(str, plan.built_targets)) == {n for n, t in TARGETS.items() if t.matrix}


@pytest.mark.parametrize("audience", ["cdna", "rdna", "fp8", "hopper"])
def test_each_audience_gets_a_part_of_the_release(audience):
    whole, part = (
        make_plan(read_recipe(ROOT / f"recipes/{n}.toml")) for n in ("release", audience)
    )
    assert set() < {i.id for i in part.instances} < {i.id for i in whole.instances}


@pytest.mark.parametrize(
    ("groups", "limits", "jobs"),
    [
        ("0::/job/step", {}, 64),
        ("0::/job/step", {"job/memory.max": 4 << 30, "job/step/memory.max": "max"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000", "memory.max": 1 << 20}, 1),
        ("4:memory:/slurm", {"memory/slurm/memory.limit_in_bytes": 2 << 30}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": 500000, "cpu/cpu.cfs_period_us": 100000}, 5),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 64),
    ],
)
def test_the_job_count_follows_the_cgroup(tmp_path, monkeypatch, groups, limits, jobs):
    files = {"proc/self/cgroup": groups, "proc/meminfo": f"MemAvailable:  {512 << 20} kB"}
    for name, text in (files | {f"sys/fs/cgroup/{k}": v for k, v in limits.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64))
    assert job_count(plan_in(tmp_path, FILL_ENTRY), tmp_path) == jobs


@pytest.mark.parametrize("total", [1, 3, 12])
def test_shards_hold_each_step_once(total):
    shards = [Shard.parse(f"{number}/{total}").of(range(10)) for number in range(1, total + 1)]
    assert sorted(step for shard in shards for step in shard) == list(range(10))


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "a/b", "1/0"])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(hw.BuildError, match="Write 1/4"):
        Shard.parse(text)


def test_the_headers_that_a_source_names_are_found():
    plan = make_plan(read_recipe(ROOT / "tests/packages/acme/recipe.toml"))
    names = {path.name for path in own_files(plan)}
    assert names == {"rmsnorm.hip", "reduce.h", "language.hip", "tile_product.hip"}


def test_the_backend_needs_no_numpy_which_pip_does_not_give_it():
    program = "import sys, hipwright.build.backend, hipwright.build.stage; print(*sys.modules)"
    assert "numpy" not in python("-c", program).stdout.split()
