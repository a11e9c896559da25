"""A test that takes `target` or `kind` runs for each one that is selected, or else installed."""

import pytest
from support import simulator, skip_if_left_out

from hipwright.dtypes import INPUT_KINDS, canonical_name, kind_of
from hipwright.runtime.devices import as_device, gpus
from hipwright.runtime.index import installed_packs
from hipwright.runtime.library import library_of
from hipwright.target_list import parse_targets, split_list


def pytest_addoption(parser):
    parser.addoption("--targets", help="Only these targets.")
    parser.addoption("--dtypes", help="Only these dtypes.")
    parser.addoption("--deepbench", action="store_true", help="On a GPU, DeepBench's cases too.")


def pytest_configure(config):
    packs = installed_packs()
    simulated = sorted((p.target for p in packs if p.simulated), key=lambda t: -t.target.wave_size)
    named = [choice.id for choice in parse_targets(config.getoption("targets") or "")]
    config.targets = [str(target) for target in simulated if target in named or not named]
    kinds = {kind_of(canonical_name(word)) for word in split_list(config.getoption("dtypes") or "")}
    built = {kernel.dtype for pack in packs for kernel in pack.kernels}
    config.kinds = [kind for kind in INPUT_KINDS if kind in (kinds or built)]


def pytest_generate_tests(metafunc):
    marks = metafunc.definition.iter_markers("parametrize")
    explicit = {name for mark in marks for name in names_of(mark.args[0])}
    for name, values in (("target", metafunc.config.targets), ("kind", metafunc.config.kinds)):
        if name in metafunc.fixturenames and name not in explicit:
            metafunc.parametrize(name, values)


def names_of(parameters):
    return parameters.split(",") if isinstance(parameters, str) else parameters


def kind_of_test(request):
    return request.getfixturevalue("kind") if "kind" in request.fixturenames else "fp16"


@pytest.fixture
def require(pytestconfig):
    """Gives a target's simulator, or skips the test unless these dtypes are built for it."""

    def require(target, *kinds, **settings):
        if target not in pytestconfig.targets or not set(kinds) <= set(pytestconfig.kinds):
            pytest.skip(f"{target} with {' and '.join(kinds)} is not selected")
        device = as_device(simulator(target, **settings))
        for kind in kinds:
            skip_if_left_out(device, kind)
        return device

    return require


@pytest.fixture
def device(request, require, target):
    """Each target's simulator, for the test's `kind` or else for fp16."""
    return require(target, kind_of_test(request))


@pytest.fixture
def sim(require, pytestconfig):
    """One simulator with fp16, for what does not depend on the target."""
    return require(next(iter(pytestconfig.targets), "a simulator"), "fp16")


@pytest.fixture
def gpu(request):
    """The first GPU that has kernels, for the test's `kind` or else for fp16."""
    found = next((device for device in gpus() if library_of(device).kernels), None)
    assert found, "The GPU suite needs a GPU and its kernels. Run: hipwright doctor"
    skip_if_left_out(found, kind_of_test(request))
    return found


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """A copy of kernels/ for the test to edit. Builds use it in place of the real one."""
    from building import use_copy_of_kernels

    return use_copy_of_kernels(tmp_path / "kernels", monkeypatch)
