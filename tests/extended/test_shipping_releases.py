"""Builds that are split, interrupted, doubled or cached all give the same wheels."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest
from building import build
from shipping import build_wheels, contents, write_package
from support import command, python

COUNT = 8
SOURCE = '#include "../value.h"\n__global__ void fill(int* out) { *out = VALUE + MORE; }'
CLUSTER = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
CLUSTER["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


def package_in(folder):
    entry = f"matrix = {{ VALUE = {list(range(COUNT))} }}"
    recipe = write_package(folder / "package", SOURCE, entry)
    (folder / "value.h").write_text("#define MORE 1")
    return recipe


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    monkeypatch.setenv("CCACHE_DISABLE", "1")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    build_wheels(package_in(folder), folder)
    return contents(folder / "dist")


@pytest.fixture
def recipe(tmp_path):
    return package_in(tmp_path)


def started(recipe, *arguments, **settings):
    words = [sys.executable, "-m", "hipwright", "build", recipe, *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(
        words, cwd=recipe.parents[1], start_new_session=True, **pipes, **settings
    )


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.01)


def test_shards_merge_into_the_same_wheels(recipe, tmp_path, expected):
    assert command("plan", recipe, "--shards=3").stdout == '{"shard": ["1/3", "2/3", "3/3"]}\n'
    for number in (1, 2, 3):
        machine = tmp_path / f"machine {number}"
        command("build", package_in(machine), f"--shard={number}/3", "-o", tmp_path, cwd=machine)
    shards = sorted(tmp_path.glob("*.zip"))
    assert "missing: 3/3" in command("merge", recipe, *shards[:2], cwd=tmp_path, ok=False).stderr
    assert "Compiled 0" in command("merge", recipe, *shards, cwd=tmp_path).stdout
    assert contents(tmp_path / "dist") == expected
    (tmp_path / "value.h").write_text("#define MORE 2")
    assert "or sources" in command("merge", recipe, *shards, cwd=tmp_path, ok=False).stderr


def test_a_cluster_that_loses_a_worker_builds_the_same_wheels(recipe, tmp_path, expected):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=2, **CLUSTER) as cluster:
        victim = cluster.workers[0]
        address, pid = victim.worker_address, victim.pid
        build = started(recipe, "--scheduler", cluster.scheduler_address)
        wait_until(lambda: cluster.scheduler.workers[address].processing, build)
        os.kill(pid, signal.SIGKILL)
        output = build.communicate()[0]
        assert address not in cluster.scheduler.workers
    assert "Compiled 0" in output
    assert contents(tmp_path / "dist") == expected


def test_a_cluster_is_sent_the_tuning_table(recipe, tmp_path):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "table.json").write_text('{"format": 1, "devices": {}}')
    recipe.write_text(f'tuning = "../table.json"\n{recipe.read_text()}')
    command("build", recipe, "-o", "alone", "--build-dir", "here", cwd=tmp_path)
    with distributed.LocalCluster(n_workers=1, **CLUSTER) as cluster:
        command("build", recipe, "--scheduler", cluster.scheduler_address, cwd=tmp_path)
    assert contents(tmp_path / "dist") == contents(tmp_path / "alone")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_build_leaves_no_wheel_and_resumes(recipe, tmp_path, expected, how):
    build = started(recipe, "-j1")
    wait_until(lambda: len(list(tmp_path.glob("build/*/objects/*/*.hsaco"))) >= 3, build)
    os.killpg(build.pid, how)
    assert "Traceback" not in build.communicate()[0]
    assert build.returncode
    assert not contents(tmp_path / "dist")
    compiled = command("build", recipe, cwd=tmp_path).stdout.split("Compiled ")[1].split()[0]
    assert 0 < int(compiled) <= COUNT - 2
    assert contents(tmp_path / "dist") == expected


def test_a_build_that_cannot_write_leaves_no_wheel_and_resumes(recipe, tmp_path, expected):
    build = started(
        recipe, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096,) * 2)
    )
    output = build.communicate()[0]
    assert "error: " in output
    assert "Traceback" not in output
    assert not contents(tmp_path / "dist")
    command("build", recipe, cwd=tmp_path)
    assert contents(tmp_path / "dist") == expected


def test_two_builds_at_once_share_the_work(recipe, tmp_path, expected):
    outputs = [build.communicate()[0] for build in [started(recipe), started(recipe)]]
    assert sorted(text.split("Compiled ")[1].split()[0] for text in outputs) == ["0", str(COUNT)]
    assert contents(tmp_path / "dist") == expected


@pytest.mark.skipif(not shutil.which("ccache"), reason="ccache is not installed")
def test_ccache_serves_another_folder_and_still_follows_headers(tmp_path, expected, monkeypatch):
    monkeypatch.delenv("CCACHE_DISABLE")
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "cache"))
    for folder in (tmp_path / "first", tmp_path / "second; $x"):
        command("build", package_in(folder), cwd=folder, env={"XDG_CACHE_HOME": tmp_path})
        assert contents(folder / "dist") == expected
    third = tmp_path / "third"
    subprocess.run(["ccache", "--zero-stats"], check=True)
    command("build", package_in(third), cwd=third)
    assert "cache_miss\t0" in subprocess.check_output(["ccache", "--print-stats"], text=True)
    (third / "value.h").write_text("#define MORE 2")
    command("build", third / "package/recipe.toml", cwd=third)
    assert contents(third / "dist") != expected


@pytest.mark.skipif(not shutil.which("ccache"), reason="ccache is not installed")
@pytest.mark.parametrize("name", ["gfx942", "gfx1100"])
def test_ccache_serves_built_in_kernels_to_another_folder(tmp_path, monkeypatch, name):
    monkeypatch.delenv("CCACHE_DISABLE")
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "cache"))
    build(tmp_path / "first", targets=name)
    subprocess.run(["ccache", "--zero-stats"], check=True)
    compiled = build(tmp_path / "second", targets=name)
    statistics = subprocess.check_output(["ccache", "--print-stats"], text=True)
    assert f"direct_cache_hit\t{len(compiled)}\n" in statistics
    assert "\ncache_miss\t0" in statistics


def test_a_build_folder_that_has_moved(recipe, tmp_path, expected):
    command("build", recipe, "--build-dir", "old", cwd=tmp_path)
    (tmp_path / "old").rename(tmp_path / "new")
    command("build", recipe, "--build-dir", "new", "-o", "again", cwd=tmp_path)
    assert contents(tmp_path / "again") == expected


def test_wheels_pass_twine_check(tmp_path, expected):
    pytest.importorskip("twine")
    for name, data in expected.items():
        (tmp_path / name).write_bytes(data)
    assert (
        python("-m", "twine", "check", "--strict", *expected, cwd=tmp_path).stdout.count("PASSED")
        == 2
    )
