"""A sample package, built and launched on the simulators of a CDNA and an RDNA target."""

import ctypes

import ml_dtypes
import numpy as np
import pytest
from shipping import PACKAGES, build_wheels, load_wheels
from support import python

import hipwright as hw

RANDOM = np.random.default_rng(0)
WAVES = {"sim:gfx942": 64, "sim:gfx1100": 32}
everywhere = pytest.mark.parametrize("place", WAVES)


class Range(ctypes.Structure):
    _fields_ = (("first", ctypes.c_int), ("step", ctypes.c_double))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Workers share it. The build's lock makes the second wait, and find nothing to do."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if base.name.startswith("popen-") else base) / "acme"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@pytest.fixture(scope="module")
def acme(folder, site):
    wheels = build_wheels(PACKAGES / "acme/recipe.toml", folder)
    with pytest.MonkeyPatch.context() as monkeypatch:
        yield load_wheels(wheels, site, monkeypatch)


def echo(acme, **changes):
    arguments = {"out": np.zeros(8), "flag": True, "wide": -(2**40), "narrow": 1.5, "byte": 200}
    arguments |= {"range": Range(3, 0.25), "pair": (7, 2), "mode": 1, "optional": None} | changes
    acme.kernel("echo")(*arguments.values(), grid=1, block=1, device="sim:gfx942")
    return arguments["out"].tolist()


@everywhere
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_template_with_static_shared_memory(acme, place, dtype):
    x, weight = RANDOM.normal(size=(3, 700)).astype(dtype), RANDOM.normal(size=700).astype(dtype)
    exact = x.astype(float)
    expected = exact / np.sqrt((exact**2).mean(axis=1, keepdims=True)) * weight.astype(float)
    kernel = acme.kernel("rmsnorm", dtype=dtype, BLOCK=256)
    kernel(x, weight, x, 700, 1e-6, grid=3, block=256, device=place)  # in place
    np.testing.assert_allclose(x.astype(float), expected, rtol=1e-2, atol=1e-4)


@everywhere
def test_dynamic_shared_memory_and_vectors(acme, place):
    x = RANDOM.normal(size=(6, 100, 4)).astype(np.float32)
    y = np.zeros_like(x)
    acme.kernel("reverse")(x, y, grid=(3, 2), block=100, shared_bytes=1600, device=place)
    np.testing.assert_array_equal(y, 2 * x[:, ::-1])


@everywhere
def test_atomics_and_a_ballot_in_a_branch(acme, place):
    values = RANDOM.integers(0, 250, 1001, np.uint8)
    bins, largest, odd = np.zeros(8, "u4"), np.zeros(1, "i4"), np.zeros(1, "u8")
    acme.kernel("tally")(values, 1001, bins, largest, odd, grid=8, block=128, device=place)
    assert bins.tolist() == np.bincount(values % 8).tolist()
    assert (largest[0], odd[0]) == (values.max(), (values % 2).sum())


@everywhere
def test_matrix_core_builtins(acme, place):
    (a, b), d = RANDOM.integers(-4, 5, (2, 16, 16)).astype("f2"), np.zeros((16, 16), "f4")
    acme.kernel("tile_product")(a, b, d, grid=1, block=WAVES[place], device=place)
    np.testing.assert_array_equal(d, a.astype("f4") @ b.astype("f4"))


def test_arguments_are_converted_by_the_kernels_types(acme):
    assert echo(acme) == [1, -(2**40), 1.5, 200, 3.25, 5, 1, -1]
    assert echo(acme, narrow=3, byte=np.int64(9), optional=np.float32([8]))[2:] == [
        3,
        9,
        3.25,
        5,
        1,
        8,
    ]


def test_torch_tensors(acme):
    torch = pytest.importorskip("torch")
    assert echo(acme, out=torch.zeros(8, dtype=torch.float64), optional=torch.ones(1))[-2:] == [
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"out": np.zeros(8, "f4")}, r"Argument 1 .* `double \*`, and the array is float32"),
        ({"out": np.zeros(16)[::2]}, "not contiguous"),
        ({"out": np.frombuffer(bytes(64))}, "read-only"),
        ({"out": 5}, "5 is not an array"),
        ({"wide": 1.0}, "`long long`, and 1.0 is not an integer"),
        ({"byte": 256}, "outside its range, 0 to 255"),
        ({"narrow": 1e6}, "too large"),
        ({"narrow": np.ones(1)}, "not a number"),
        ({"range": b"short"}, "takes 16 bytes"),
        ({"pair": 3}, "not 2 numbers"),
        ({"extra": 1}, "takes 9 arguments .*, not 10"),
    ],
)
def test_a_wrong_argument_is_refused(acme, changes, complaint):
    with pytest.raises(hw.ArgumentError, match=complaint):
        echo(acme, **changes)


@pytest.mark.parametrize(
    ("launch", "complaint"),
    [
        ({"block": 512}, "1 to 256 threads"),
        ({"grid": -1}, "none negative"),
        ({"grid": 1.5}, "one to three integers"),
        ({"grid": 2**24}, "fewer than 2.32 threads"),
        ({"shared_bytes": 65536}, "room for 0 to 65520 shared_bytes"),
        ({"grid": 2}, "bad memory access"),
        ({"device": "sim:gfx90a"}, "installed for gfx1100, gfx942"),
    ],
)
def test_a_wrong_launch_is_refused(acme, launch, complaint):
    x, launch = np.ones(64, np.float16), {"grid": 1, "block": 256, "device": "sim:gfx942"} | launch
    with pytest.raises(hw.Error, match=complaint):
        acme.kernel("rmsnorm", dtype="half", BLOCK=256)(x, x, x, 64, 0, **launch)
    assert (x == 1).all()


def test_too_little_dynamic_shared_memory_is_reported(acme):
    x = np.ones((64, 4), np.float32)
    with pytest.raises(hw.DeviceError, match="wrote past the launch's shared_bytes"):
        acme.kernel("reverse")(x, x, grid=1, block=64, shared_bytes=512, device="sim:gfx942")


@pytest.mark.parametrize(
    ("name", "parameters", "complaint"),
    [
        ("rmsnrom", {}, "Did you mean 'rmsnorm'"),
        ("rmsnorm", {"dtype": "fp16"}, r"Choose BLOCK from \["),
        ("rmsnorm", {"dtype": "bf16", "BLOCK": 64}, r"Choose BLOCK from \[256\]"),
        ("rmsnorm", {"block": 64}, "no parameter 'block'. It has: dtype, BLOCK"),
    ],
)
def test_a_kernel_that_was_not_built(acme, name, parameters, complaint):
    with pytest.raises(hw.Error, match=complaint):
        acme.kernel(name, **parameters)


def test_variants_are_the_keywords_that_choose_a_kernel(acme):
    variants = acme.variants["rmsnorm"]
    assert {"dtype": "bf16", "BLOCK": 256} in variants
    assert {"dtype": "bf16", "BLOCK": 64} not in variants
    assert len({repr(acme.kernel("rmsnorm", **variant)) for variant in variants}) == len(variants)


def test_a_numpy_scalar_with_dlpack_is_still_a_number(acme):
    class Scalar(np.int64):
        def __dlpack__(self, **keywords):
            return np.array(self).__dlpack__(**keywords)

    assert echo(acme, byte=Scalar(9))[3] == 9


def test_a_package_that_is_not_installed():
    with pytest.raises(hw.NoKernelError, match="No kernels of nobody are installed"):
        hw.load("nobody")


def test_loading_imports_no_build_tool(acme, site):
    program = f"import sys; sys.path.append({str(site)!r}); import hipwright as hw; "
    modules = python("-c", program + "hw.load('acme').kernel('echo'); print(*sys.modules)").stdout
    assert not {"pydantic", "elftools", "hipwright.build", "hipwright.recipe"} & set(
        modules.split()
    )
