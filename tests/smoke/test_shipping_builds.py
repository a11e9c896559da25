"""What a build of someone's package writes, refuses and redoes."""

import json
import zipfile

import pytest
from shipping import FILL, build_wheels, contents, write_package
from support import command

import hipwright as hw
from hipwright.build.unpack import packs_in
from hipwright.build.verify import verify_wheel

SPILLS = """__global__ void fill(int* out) {
  volatile int table[64];
  __shared__ int wide[16384];
  table[out[0]] = wide[out[1]] = VALUE;
  __syncthreads();
  out[0] = table[out[2]] + wide[out[3]];
}"""


def test_wheels_are_the_same_from_any_folder_and_say_how_they_were_made(tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DISABLE", "1")
    source = "#include <cassert>\n" + FILL.replace("{", "{ assert(out);")
    entry = """matrix = { VALUE = 7 }\noptions = ['-DNOTE="$(exit 1); é"']"""
    folders = [tmp_path / "plain", tmp_path / "deeper/a b é $HOME"]
    for folder in folders:
        host, device = build_wheels(write_package(folder, source, entry), folder)
    assert contents(folders[0] / "dist") == contents(folders[1] / "dist")
    with zipfile.ZipFile(host) as archive, packs_in(device) as (pack,):
        assert b"mine-device-gfx942==1.2.0" in archive.read("mine-1.2.0.dist-info/METADATA")
        assert [kernel.id for kernel in pack.kernels] == ["fill-gfx942-VALUE_7"]
        assert pack.build["recipe"]["kernels"][0]["source"] == "fill.hip"
        assert "clang version" in pack.build["compiler"]
        assert "--offload-arch=gfx942" in pack.build["flags"]
    assert "fill-gfx942-VALUE_7" in command("inspect", device).stdout
    assert "fill(int *)" in command("inspect", device, "--kernel=fill-gfx942-VALUE_7").stdout


def test_a_rebuild_follows_headers_and_options(tmp_path):
    folder = tmp_path / "a b"

    def rebuilt():
        compiled = []
        return build_wheels(recipe, folder, compiled=compiled)[1].name, len(compiled)

    recipe = write_package(folder, '#include "value.h"\n' + FILL, entry="")
    (folder / "value.h").write_text(
        "#define VALUE (1 + MORE)\n#ifndef MORE\n#define MORE 0\n#endif"
    )
    first, _ = rebuilt()
    assert rebuilt() == (first, 0)
    recipe.write_text(recipe.read_text() + 'options = ["-DMORE=1"]')
    second, _ = rebuilt()
    (folder / "value.h").write_text("#define VALUE 9")
    third, count = rebuilt()
    assert (len({first, second, third}), count) == (3, 1)
    assert len(contents(folder / "dist")) == 2


@pytest.mark.parametrize(
    ("source", "entry", "complaint"),
    [
        (
            FILL.replace("{", "{\n#if __gfx90a__\n").replace("}", "\n#endif\n}"),
            "",
            "is empty on gfx942",
        ),
        ("#include <rocwmma/rocwmma.hpp>", "", "rocwmma.hpp' file not found.*need a ROCm install"),
        (FILL, "rocm = true", "need a ROCm install"),
        (SPILLS, "[budgets]\nscratch_bytes = 0", "fill-gfx942-VALUE_7 uses .* bytes of scratch"),
        (SPILLS, "[budgets]\nmin_occupancy = 5", "fill-gfx942-VALUE_7 fits 4 waves"),
        (FILL, '[budgets]\nwheel_size = "1 KiB"', "budget is 1,024.*fill-gfx942-VALUE_7.hsaco"),
    ],
    ids=["empty", "rocwmma", "rocm", "scratch", "occupancy", "size"],
)
def test_a_refused_build_says_why_and_writes_no_wheel(tmp_path, source, entry, complaint):
    recipe = write_package(tmp_path, source, f"matrix = {{ VALUE = 7 }}\n{entry}")
    with pytest.raises(hw.BuildError, match=f"(?s){complaint}"):
        build_wheels(recipe, tmp_path)
    assert not contents(tmp_path / "dist")


def test_verify_holds_the_index_to_the_kernels_real_parameters(tmp_path):
    _, wheel = build_wheels(write_package(tmp_path), tmp_path)
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    name = "mine_device_gfx942/index.json"
    index = json.loads(files[name])
    index["kernels"][0]["arguments"]["parameters"][0]["dtype"] = "float32"
    for text, complaint in ((json.dumps(index), "parameters are not those"), ("{", "is damaged")):
        with zipfile.ZipFile(wheel, "w") as archive:
            for member, data in (files | {name: text}).items():
                archive.writestr(member, data)
        with pytest.raises(hw.BuildError, match=f"(?s)^mine_device_gfx942-1.2.0.*{complaint}"):
            verify_wheel(wheel)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["taken"], "already there"),
        (["json"], "is taken in Python"),
        (["9lives"], "cannot be the package's name"),
        (["new", "--hipwright-url", "hipwright"], "not the URL of hipwright's host wheel"),
    ],
)
def test_init_refuses_and_writes_nothing(tmp_path, arguments, complaint):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/README.md").write_text("mine")
    url = ["--hipwright-url", "file:///wheels/hipwright-0.1.0-py3-none-any.whl"]
    assert complaint in command("init", *url, *arguments, cwd=tmp_path, ok=False).stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["taken", "README.md"]
