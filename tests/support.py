"""What the suites share. Like the GPU suite, it needs neither pydantic nor a build tool."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hipwright import dtypes
from hipwright.runtime.arrays import numpy_dtype
from hipwright.runtime.library import library_of
from hipwright.testing.conformance import Cell, run_case
from hipwright.testing.suites import cases_of

FAMILIES = ("gemm", "grouped_gemm", "conv")
ROOT = Path(__file__).parents[1]
CASES = Path(os.environ.get("HIPWRIGHT_CASES") or ROOT.parent / "shared" / "cases")


class Foreign:
    """An array that speaks only DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def case_file(name):
    """Other projects' test cases, which are read where they lie and are not ours to ship."""
    if not (CASES / name).exists():
        pytest.skip(f"there is no {name} in HIPWRIGHT_CASES or ../shared/cases")
    return CASES / name


def simulator(target, **settings):
    return ",".join([f"sim:{target}", *(f"{key}={value}" for key, value in settings.items())])


def skip_if_left_out(device, kind):
    for pack in library_of(device).packs:
        for skip in pack.skipped:
            if skip["dtype"] == kind:
                pytest.skip(skip["reason"])


def dtype_on(device, kind):
    return numpy_dtype(dtypes.resolve(kind, device.target_id.target.fp8))


def integers(*shape, dtype=np.float16, seed=0):
    """Small enough that sums of their products are exact."""
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def reals(*shape, dtype=np.float16, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def assert_exact(actual, expected):
    """`actual` is `expected` rounded once, and says something."""
    assert actual.shape == expected.shape
    assert np.any(expected)
    rounded = expected.astype(actual.dtype).astype(np.float64)
    np.testing.assert_array_equal(actual.astype(np.float64), rounded)


def outcomes(device, kind, cases, b_kind=None, **settings):
    for case in cases:
        cell = Cell(case.problem.family, kind, b_kind or kind)
        yield from run_case(device, cell, case, **settings)


def assert_conforms(device, kind, cases, b_kind=None, **settings):
    """Every case has a solution and passes. Returns the solutions that ran."""
    found = list(outcomes(device, kind, cases, b_kind, **settings))
    assert found
    failures = [str(outcome) for outcome in found if outcome.status != "passed"]
    assert not failures, "\n".join(failures[:20])
    return {outcome.solution for outcome in found}


def suite_cases(device, kind, family, suite="smoke", seed=0):
    return list(cases_of(family, kind, suite, seed, bool(device.target_id.target.fp8)))


def assert_suite_reaches_every_kernel(device, kind, family, suite="smoke"):
    kernels = [kernel for kernel in library_of(device).of_family(family) if kernel.dtype == kind]
    cases, ids = suite_cases(device, kind, family, suite), [kernel.id for kernel in kernels]
    reached = assert_conforms(device, kind, cases)
    for other in {kernel.traits["b_dtype"] for kernel in kernels} - {kind}:
        reached |= assert_conforms(device, kind, [c for c in cases if c.every_solution], other)
    assert reached - {None} == set(ids), f"no case reaches {set(ids) - reached}"


def python(*arguments, ok=True, env=(), executable=sys.executable, **settings):
    result = subprocess.run(
        [executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | {key: str(value) for key, value in dict(env).items()},
        timeout=900,
        **settings,
    )
    assert (result.returncode == 0) == ok, result.stdout + result.stderr
    return result


def command(*arguments, **settings):
    """Runs `hipwright`, which never shows a traceback."""
    result = python("-m", "hipwright", *arguments, **settings)
    assert "Traceback" not in result.stderr
    return result


def fake_topology(folder, targets):
    """The kernel driver's account of a CPU and these GPUs, on PCI buses 1, 2 and so on."""
    for node, name in enumerate(["gfx000", *targets]):
        version = int(name[3:-2]) * 10000 + int(name[-2], 16) * 100 + int(name[-1], 16)
        (folder / str(node)).mkdir(parents=True)
        properties = f"gfx_target_version {version}\nlocation_id {node << 8}\ndomain 0\n"
        (folder / str(node) / "properties").write_text(properties)
