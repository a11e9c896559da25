"""The subset of HIP that builds with no ROCm. HIPWRIGHT_TEST_GPU=hip:0 runs it on that GPU."""

import math
import os

import ml_dtypes
import numpy as np
import pytest
from shipping import PACKAGES, build_wheels, load_wheels

import hipwright as hw
from hipwright import dtypes
from hipwright.runtime.devices import as_device

DEVICES = os.environ.get("HIPWRIGHT_TEST_GPU", "sim:gfx942 sim:gfx1201").split()
FUNCTIONS = {
    **{
        name: getattr(np, name)
        for name in ["exp", "expm1", "log", "log1p", "tanh", "sinh", "cosh", "sin", "cos"]
    },
    "atan2": lambda x: np.arctan2(x, -2),
    "pow": lambda x: x**3,
    "erf": np.vectorize(math.erf),
    **{
        name: getattr(np, name)
        for name in ["tan", "arctan", "arcsin", "arccos", "exp2", "log2", "log10"]
    },
    **{"cbrt": np.cbrt, "sqrt": np.sqrt, "rsqrt": lambda x: 1 / np.sqrt(x), "abs": np.abs},
    **{"floor": np.floor, "rint": np.rint, "hypot": lambda x: np.hypot(x, 3)},
    **{"max": lambda x: np.fmax(x, 1), "isnan": np.isnan},
}


@pytest.fixture(scope="module")
def subset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("subset")
    wheels = build_wheels(PACKAGES / "subset/recipe.toml", folder)
    with pytest.MonkeyPatch.context() as monkeypatch:
        yield load_wheels(wheels, folder / "site", monkeypatch)


@pytest.fixture(params=DEVICES)
def place(request):
    return as_device(request.param)


@pytest.mark.parametrize(("name", "count"), [("library", len(FUNCTIONS)), ("series", 12)])
@pytest.mark.parametrize(("cpp", "dtype", "ulps"), [("float", "f4", 8), ("double", "f8", 64)])
def test_math(subset, place, name, count, cpp, dtype, ulps):
    sizes = np.geomspace(1e-9, 80, 252)
    x = np.array([*sizes, *-sizes, 0, 1, -1, 1e6, -1e6, np.inf, -np.inf, np.nan], dtype)
    out = np.zeros((count, x.size), dtype)
    subset.kernel(name, T=cpp)(x, out, grid=x.size // 64, block=64, device=place)
    for (function, reference), row in zip(FUNCTIONS.items(), out, strict=False):
        with np.errstate(all="ignore"):
            expected = reference(x.astype(float)).astype(dtype)
        tolerance = ulps * np.finfo(dtype).eps if function != "erf" else 1e-6
        np.testing.assert_allclose(row, expected, rtol=tolerance, atol=1e-37, err_msg=function)


@pytest.mark.parametrize("small", ["fp16", "bf16", "fp8", "bf8"])
def test_conversions_round_to_nearest_even(subset, place, small):
    dtype = np.dtype(dtypes.resolve(small, place.target_id.target.fp8).name)
    largest = min(float(ml_dtypes.finfo(dtype).max), 1e30)
    sizes = np.array([*np.geomspace(1e-7, largest, 383), *np.arange(128) / 8, np.nan], "f4")
    x = np.concatenate([sizes, -sizes])
    narrow, back = np.zeros(x.size, dtype), np.zeros_like(x)
    subset.kernel("convert", dtype=small)(x, narrow, back, grid=4, block=256, device=place)
    np.testing.assert_array_equal(narrow.astype("f4"), x.astype(dtype).astype("f4"))
    np.testing.assert_array_equal(back, narrow.astype("f4"))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_pairs(subset, place, dtype):
    x, sums = np.arange(32).reshape(16, 2) % 5, np.zeros(2, dtype)
    subset.kernel("pairs", dtype=dtype)(x.astype(dtype), sums, grid=1, block=16, device=place)
    assert sums.astype(int).tolist() == (x * x - x).sum(axis=0).tolist()


def test_a_32x32_mfma(subset, place):
    if place.target_id.name != "gfx942":
        pytest.skip("it has no MFMA")
    a, b = np.arange(64, dtype="f4").reshape(32, 2), np.arange(64, dtype="f4").reshape(2, 32) % 7
    d = np.zeros((32, 32), "f4")
    subset.kernel("wide_product")(a, b, d, grid=1, block=(32, 2), device=place)
    np.testing.assert_array_equal(d, a @ b)


def test_shuffles_and_votes(subset, place):
    wave, own, out = place.target_id.target.wave_size, np.arange(128), np.zeros((128, 7))
    subset.kernel("shuffles")(out, grid=1, block=128, device=place)
    first = own // wave * wave
    expected = [
        own // 8 * 8 + 3,
        np.where(own % 16 < 2, own, own - 2),
        np.where(own % wave + 5 < wave, own + 5, own),
        own ^ 1,
        (first == 0) + 2 * (first + wave <= 40),
        np.full(128, 43),
        first,
    ]
    np.testing.assert_array_equal(out.T, expected)


def test_a_failed_assert_is_an_error_in_the_simulator(subset):
    arrays = np.zeros(2, "f4"), np.zeros(3, "u4")
    with pytest.raises(hw.DeviceError, match="trapped"):
        subset.kernel("atomics")(*arrays, grid=1, block=100, device="sim:gfx942")


def test_atomics(subset, place):
    floats, words = np.zeros(2, "f4"), np.zeros(3, "u4")
    subset.kernel("atomics")(floats, words, grid=3, block=41, device=place)
    assert floats.tolist() == [61.5, -40]
    assert words.tolist() == [3, 7, 2**20 - 1]
