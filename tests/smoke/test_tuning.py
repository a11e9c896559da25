import json
import shutil
import tomllib
from unittest.mock import patch

import numpy as np
import pytest
from building import ONE_GEMM, build, simulator_of
from shipping import build_wheels, write_package
from support import assert_exact, command, integers, product, python

import hipwright as hw
from hipwright.cli import app
from hipwright.recipe.plan import make_plan
from hipwright.recipe.reading import read_recipe
from hipwright.runtime import tuning
from hipwright.runtime.library import library_of
from hipwright.runtime.simulator import Simulator
from hipwright.runtime.tuning import Timing
from hipwright.testing import profiler
from hipwright.testing.tuner import Tuner, fewest_kernels
from hipwright.testing.workload import read_log

A, B = integers(40, 512), integers(24, 512).T
SPLIT = {"partition": "split-k", "splits": 3, "reduction": "second-pass"}


@pytest.fixture
def fresh(sim):
    """A simulator for which no call is cached."""
    return Simulator(sim.name, sim.target_id)


@pytest.fixture
def tune(sim, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "two.csv").write_text("m,n,k\n40,24,512\n8,8,64\n")

    def tune(*arguments):
        status = app(["tune", *arguments, "--device", sim.name], standalone_mode=False)
        return status, capsys.readouterr().out

    return tune


def table_with(path, device, *timings, kind=None):
    problem = hw.gemm.explain(A, B, device=device).problem
    tuning.write_table(path, {kind or tuning.kind_of_device(device): {problem: list(timings)}})
    return str(path)


def test_a_log_replays_as_the_problems_that_wrote_it(fresh, tmp_path, monkeypatch):
    monkeypatch.setenv("HIPWRIGHT_LOG", str(log := tmp_path / "calls.log"))
    x, bias = integers(2, 8, 9, 7), integers(24)
    for _ in range(2):
        hw.gemm(A, B, bias, device=fresh)
        hw.gemm(A[:, :96], B[:96], fusion="bias_gelu", operands={"bias": bias}, device=fresh)
        hw.gemm(A, B, scale_a=2.0, out=np.empty((24, 40), np.float32).T, device=fresh)
        hw.gemm(integers(3, 1, 16), integers(3, 16, 8), integers(3, 1, 8), device=fresh)
        hw.grouped_gemm([A, A[:3]], [B, B], device=fresh)
        hw.grouped_gemm(A, integers(2, 512, 8), offsets=np.int32([7, 40]), device=fresh)
        hw.conv(x, integers(24, 4, 3, 2), bias, (2, 1), ((1, 0), 1), groups=2, device=fresh)
    lines = log.read_text().splitlines()
    assert len(lines) == 7
    assert "m=40 n=24 k=96 layout=rcr lda=512 ldb=512 fusion=bias_gelu" in lines[1]
    assert [Tuner(fresh, job._replace(signature="")).signature for job in read_log(log)] == lines

    monkeypatch.setenv("HIPWRIGHT_LOG", str(tmp_path / "no" / "folder"))
    hw.gemm(A, B, bias, device=fresh)  # a cached call does not look
    with pytest.raises(hw.Error, match="Set HIPWRIGHT_LOG to a file"):
        hw.gemm(A, B, device=fresh)
    log.write_text(f"{lines[0]}\ngemm a=fp16 m=4 n=x k=4\n")
    with pytest.raises(hw.Error, match="line 2: n is 'x'"):
        read_log(log)


@pytest.mark.parametrize("text", ["\ufeff{}\r\n", "\n  {}\n", "{} \t\n"])
def test_a_log_that_an_editor_saved_still_names_its_calls(tune, sim, tmp_path, text):
    problem = hw.gemm.explain(A[:8, :64], B[:64], device=sim).problem
    (tmp_path / "calls.log").write_bytes(text.format(problem).encode())
    tune("calls.log")
    (timed,) = tuning.read_table(tmp_path / "tuning.json").values()
    assert list(timed) == [problem]


def test_ones_own_fusion_leaves_the_problem_as_it_was(sim):
    plain, fused = (
        hw.gemm.explain(A, B, integers(24), fusion=fusion, device=sim).problem
        for fusion in (None, hw.Fusion("tanh(acc)"))
    )
    assert fused == plain


def test_a_table_steers_only_plain_calls_on_its_own_device(fresh, tmp_path, monkeypatch):
    last = hw.gemm.solutions(A, B, device=fresh)[-1].id
    timings = Timing("gemm-not-built", {}, 1.0), Timing(last, SPLIT, 2.0)
    monkeypatch.setenv("HIPWRIGHT_TUNING", table_with(tmp_path / "t.json", fresh, *timings))
    selection = hw.gemm.explain(A, B, device=fresh)
    assert selection.chosen.id == hw.gemm.solutions(A, B, device=fresh)[0].id == last
    assert "split-k, 3 ways over" in str(selection.chosen)
    assert selection.chosen.partition.second_pass
    assert "Tuned: it took 2.0 us" in str(selection)
    assert_exact(hw.gemm(A, B, device=fresh), product(A, B))
    assert not hw.gemm.explain(A, B, device=fresh, partition="data-parallel").tuned
    assert not hw.gemm.explain(A[:8], B, device=fresh).tuned
    assert not hw.gemm.explain(A, B, device=f"{fresh},cus=4").tuned

    as_gpu = Simulator(fresh.name, fresh.target_id)
    library_of(as_gpu)
    as_gpu.simulated = False
    assert not list(tuning.timings_of(library_of(as_gpu), selection.problem))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"format": 1', '"format": 2', "has format 2.*Upgrade"),
        ("}", "", "is damaged"),
        ("2.0", '"fast"', "is damaged"),
        ("split-k", "sideways", "is damaged.*sideways"),
    ],
)
def test_a_bad_table_is_refused(fresh, tmp_path, monkeypatch, old, new, complaint):
    timing = Timing(hw.gemm.solutions(A, B, device=fresh)[0].id, SPLIT, 2.0)
    monkeypatch.setenv("HIPWRIGHT_TUNING", table_with(path := tmp_path / "t.json", fresh, timing))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(hw.Error, match=complaint):
        hw.gemm(A, B, device=fresh)


def test_tune_resumes_and_writes_a_recipe_of_the_winners(tune, sim, tmp_path):
    def interrupted(tuner, run=Tuner.run):
        if tuner.problem.m == 8:
            raise KeyboardInterrupt
        return run(tuner)

    with patch.object(Tuner, "run", interrupted):
        assert tune("two.csv")[0]
    (first,) = tuning.read_table(tmp_path / "tuning.json")[f"{sim},cus=8"].values()
    status, printed = tune("two.csv", "--recipe", "small.toml", "--within", "0")
    assert (status, printed.count("already in the table")) == (0, 1)
    timed = list(tuning.read_table(tmp_path / "tuning.json")[f"{sim},cus=8"].values())
    assert (len(timed), timed[0]) == (2, first)
    assert {t.solution for t in first} == {s.id for s in hw.gemm.solutions(A, B, device=sim)}
    plan = make_plan(read_recipe(tmp_path / "small.toml"))
    assert {i.id for i in plan.instances} == {timings[0].solution for timings in timed}
    assert tomllib.loads((tmp_path / "small.toml").read_text())["tuning"] == "tuning.json"


def test_tune_keeps_the_fastest_partition(tune, tmp_path, monkeypatch):
    def seconds(device, calls):
        calls[0]()
        partition = calls[0]._route.schedule.selection.chosen.partition
        return 1.0 if (partition.pool_workers, partition.second_pass) == (2, True) else 2.0

    monkeypatch.setattr(profiler, "_seconds", seconds)
    (tmp_path / "one.csv").write_text("m,n,k\n40,24,512\n")
    tune("one.csv")
    ((timings,),) = (t.values() for t in tuning.read_table(tmp_path / "tuning.json").values())
    assert timings[0].settings == SPLIT | {"splits": 2}


def test_a_wrong_result_never_enters_the_table(tune, tmp_path, monkeypatch):
    monkeypatch.setattr(profiler, "_seconds", lambda device, calls: 1.0)  # it launches nothing
    with pytest.raises(hw.Error, match="Nothing was tuned"):
        tune("two.csv")
    (timed,) = tuning.read_table(tmp_path / "tuning.json").values()
    assert list(timed.values()) == [[], []]


def test_tune_leaves_another_file_alone(sim, tmp_path):
    (problems := tmp_path / "p.csv").write_text("m,n,k\n8,8,64\n")
    assert "not a tuning table" in command("tune", problems, "-o", problems, ok=False).stderr
    assert problems.read_text() == "m,n,k\n8,8,64\n"


def test_a_margin_that_is_no_number_is_refused():
    assert "--within is not" in command("tune", "p.csv", "--within", "nan", ok=False).stderr


def test_tune_needs_no_build_tool(sim, tmp_path):
    """It is called as a function, because typer's own parser may use pydantic."""
    (log := tmp_path / "calls.log").write_text("list a=fp16 b=fp16 sizes=8x8x64,3x8x16\n")
    program = (
        "import sys; sys.modules.update(pydantic=None, elftools=None, scikit_build_core=None);"
        "from pathlib import Path; from typer import Exit; from hipwright.cli.tuning import tune\n"
        f"try: tune(Path('{log.name}'), device='{sim}', recipe=Path('r.toml'))\n"
        "except Exit as end: sys.exit(end.exit_code)"
    )
    assert " us: grouped_gemm-" in python("-c", program, cwd=tmp_path).stdout


def test_a_recipe_ships_each_pack_its_own_part(require, tmp_path):
    device = require("gfx942", "fp16")
    solution = "gemm-gfx942-fp16-rc-64x64x64-w32x32-v2"
    table = table_with(tmp_path / "t.json", device, Timing(solution, SPLIT, 2.0))
    build(tmp_path, f"simulate = true\ntuning = {json.dumps(table)}\n{ONE_GEMM}")
    assert hw.gemm.explain(A, B, device=simulator_of(tmp_path / "site")).tuned
    on_gpu = json.loads((tmp_path / "packs/device_gfx942/index.json").read_text())
    assert on_gpu["tuning"]["devices"] == {}


def test_a_loaded_package_serves_calls_that_were_cached_before(require, tmp_path):
    device = require("gfx942", "fp16")
    solution = "gemm-gfx942-fp16-rc-64x64x64-w32x32-v2"
    table = table_with(tmp_path / "t.json", device, Timing(solution, SPLIT, 2.0))
    top = f'simulate = true\ndtypes = "fp16"\ntuning = {json.dumps(table)}\n{ONE_GEMM}'
    for wheel in build_wheels(write_package(tmp_path, top=top), tmp_path):
        shutil.unpack_archive(wheel, tmp_path, "zip")
    program = (
        "import hipwright as hw, numpy as np; a = np.ones((40, 512), np.float16);"
        "call = lambda: hw.gemm.prepare(a, a[:24].T, device='sim:gfx942'); call(); hw.load('mine');"
        "print(hw.describe(call()._route.schedule.selection.chosen, detailed=True))"
    )
    assert python("-c", program, cwd=tmp_path).stdout.startswith(f"# {solution}\n")


def test_slack_buys_fewer_kernels():
    def timings(**times):
        return [Timing(name, {}, time) for name, time in times.items()]

    problems = [timings(a=100, c=102, b=200), timings(b=100, c=104, a=200)]
    assert [fewest_kernels(problems, slack) for slack in (0, 0.05)] == [["a", "b"], ["c"]]
