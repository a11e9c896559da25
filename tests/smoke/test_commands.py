import csv
import json
import re
import shlex
import shutil

import pytest
from support import ROOT, command

from hipwright.runtime.library import library_of

GEMMS = "m,n,k\n33,17,40\n8192,8192,8192\n"


@pytest.fixture
def problems(tmp_path):
    (path := tmp_path / "mes problèmes.csv").write_text(GEMMS)
    return path


def test_plan_shows_the_matrix_and_its_reasons():
    arguments = ("plan", ROOT / "recipes/default.toml", "--targets", "gfx90a;gfx942")
    plan = json.loads(command(*arguments, "--dtypes", "half,e4m3", "--json").stdout)
    cells = {(instance["target"], instance["dtype"]) for instance in plan["instances"]}
    assert cells == {("gfx90a", "fp16"), ("gfx942", "fp16"), ("gfx942", "fp8")}
    assert {skip["reason"] for skip in plan["skipped"]} == {"gfx90a has no fp8 matrix instruction"}
    assert re.search(r"(?s)gfx90a +fp8 +- .*gfx90a has no fp8", command(*arguments).stdout)


def test_the_schema_has_the_recipes_keys():
    assert {"targets", "dtypes", "kernels"} <= json.loads(command("schema").stdout)[
        "properties"
    ].keys()


def test_doctor_and_inspect_report_what_is_installed(sim):
    assert re.search(f"(?s)clang version.*HIP: .*{sim}, 8 compute units", command("doctor").stdout)
    packs = json.loads(command("inspect", "--json").stdout)["packs"]
    listed = {kernel["id"] for pack in packs for kernel in pack["kernels"]}
    assert listed >= library_of(sim).kernels.keys()


def test_check_runs_one_family(sim):
    printed = command("check", "--device", sim, "--dtypes", "half", "--family", "conv").stdout
    assert re.fullmatch(
        rf"{sim} fp16 conv: (\d+) passed\n\1 passed, 0 failed, 0 skipped\n", printed
    )


def test_check_says_what_a_simulator_leaves_out(sim, problems):
    printed = command("check", "--device", sim, "--dtypes", "fp16", "--problems", problems).stdout
    assert re.search(r"(?s)left out.*8192x8192x8192.*2 passed, 0 failed, 1 skipped", printed)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("check --only no-such-case", "Nothing ran"),
        ("check --family gem", "Did you mean 'gemm'"),
        ("check --problems nowhere.csv", "nowhere.csv: No such file"),
        ("check --device sim:gfx1153", "--targets gfx1153"),
        ("profile", "Give either a problem"),
        ("profile 64x64", "Write MxNxK"),
        ("profile 0x8x8", "Nothing was timed"),
        ("profile 8x8x8 --plot nowhere/plot.png", "nowhere"),
    ],
)
def test_a_refusal_is_one_line(sim, arguments, complaint):
    name, *rest = arguments.split()
    last = command(name, "--device", sim, *rest, ok=False).stderr.splitlines()[-1]
    assert last.startswith("error: ")
    assert complaint in last


@pytest.fixture
def copy_of_pack(sim, tmp_path, monkeypatch):
    """It replaces the installed one for commands, whose current folder comes first on the path."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(
        library_of(sim).packs[0].folder, tmp_path / f"hipwright_sim_{sim.target_id.slug}"
    )


def test_a_failure_has_a_line_that_replays_it(sim, copy_of_pack):
    next(copy_of_pack.glob("pack-*")).write_bytes(b"")
    arguments = ("check", "--device", sim, "--dtypes", "fp16", "--family", "gemm", "--seed", 5)
    failure, replay = command(*arguments, ok=False).stdout.splitlines()[:2]
    assert failure.startswith("FAILED")
    assert failure in command(*shlex.split(replay)[2:], ok=False).stdout


def test_a_problem_with_no_solution_fails(sim, copy_of_pack):
    index = json.loads((copy_of_pack / "index.json").read_text())
    index["kernels"] = [k for k in index["kernels"] if "1x1" in k["id"] or k["family"] != "conv"]
    (copy_of_pack / "index.json").write_text(json.dumps(index))
    (table := copy_of_pack.parent / "c.csv").write_text(
        "n,c_per_group,k_per_group,input,filter\n1,16,16,9,3"
    )
    arguments = ("check", "--device", sim, "--dtypes", "fp16", "--problems", table)
    assert "No solution takes" in command(*arguments, ok=False).stdout


@pytest.mark.parametrize("sizes", [["64x48x256"], ["64x48x32", "9x16x64"]])
def test_profile_never_passes_simulator_time_off_as_a_gpus(sim, sizes):
    result = command("profile", *sizes, "--device", sim, "--json")
    rows = json.loads(result.stdout)["results"]
    assert [row["chosen"] for row in rows] == [True] + [False] * (len(rows) - 1)
    assert {(row["clock"], row["tflops"], row["gb_per_second"]) for row in rows} == {
        ("simulator", None, None)
    }
    assert all(0 < row["max_error"] < 0.01 for row in rows)
    assert "nothing of any GPU" in result.stderr


def test_profile_as_a_table_a_csv_and_a_plot(sim, problems, tmp_path):
    arguments = ("profile", "--problems", problems, "--device", sim)
    rows = list(csv.DictReader(command(*arguments, "--format", "csv").stdout.splitlines()))
    table = command(*arguments, "--plot", tmp_path / "plot.svg").stdout
    assert rows
    assert all(row["solution"] in table for row in rows)
    assert "TFLOP" not in table
    assert "not GPU time" in (tmp_path / "plot.svg").read_text()
