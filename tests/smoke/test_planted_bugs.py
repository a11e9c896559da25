"""The smoke cases must fail on each edit in planted_bugs.toml, and pass without any."""

import re
import shutil
import tomllib
from pathlib import Path

import pytest
from building import ONE_GEMM, build, simulator_of, use_copy_of_kernels
from support import outcomes, suite_cases

CONV = '[[kernels]]\nfamily = "conv"\n'
# For each name, a family and its recipe.
RECIPES = {
    "gemm": ("gemm", ONE_GEMM),
    "grouped": ("grouped_gemm", ONE_GEMM.replace('"gemm"', '"grouped_gemm"')),
    "conv": ("conv", f'{CONV}tile = "64x64"'),
    "narrow": ("conv", f'{CONV}tile = "64x64"\n{CONV}merge_groups = 2'),
}
BUGS = tomllib.loads(Path(__file__).with_name("planted_bugs.toml").read_text())


@pytest.fixture(scope="module")
def statuses(tmp_path_factory):
    """Builds one family with one edit, in one build folder, and runs its smoke cases."""
    folder = tmp_path_factory.mktemp("planted")

    def statuses(recipe="gemm", files="gemm.hip", pattern="^", replacement=""):
        family, text = RECIPES[recipe]
        found = [p for p in sorted(kernels.glob(files)) if re.search(pattern, p.read_text())]
        assert found, f"{files} no longer has {pattern}: plant this bug another way"
        source = found[0].read_text()
        try:
            found[0].write_text(re.sub(pattern, replacement, source, count=1))
            build(folder, f"simulate = true\n{text}")
        finally:
            found[0].write_text(source)
        # A library is loaded once for each path.
        site = shutil.copytree(folder / "site", tmp_path_factory.mktemp("site"), dirs_exist_ok=True)
        device = simulator_of(site, seconds=2)
        return (o.status for o in outcomes(device, "fp16", suite_cases(device, "fp16", family)))

    with pytest.MonkeyPatch.context() as monkeypatch:
        kernels = use_copy_of_kernels(folder / "kernels", monkeypatch)
        yield statuses


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_unedited_kernels_pass(statuses, recipe):
    assert set(statuses(recipe)) == {"passed"}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(statuses, bug):
    assert "failed" in statuses(**BUGS[bug])
