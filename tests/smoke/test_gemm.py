import ml_dtypes
import numpy as np
import pytest
from support import assert_conforms, assert_exact, dtype_on, integers, product, reals

import hipwright as hw
from hipwright.runtime.library import library_of
from hipwright.testing import assert_close
from hipwright.testing.problems import Gemm
from hipwright.testing.suites import Case


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((40,), (40,)),
        ((40,), (2, 40, 9)),
        ((2, 9, 40), (40,)),
        ((2, 3, 9, 40), (40, 24)),
        ((9, 40), (3, 40, 24)),
        ((2, 1, 9, 40), (3, 40, 24)),
    ],
)
def test_shapes_are_those_of_matmul(sim, a, b):
    a, b = integers(*a), integers(*b)
    assert_exact(hw.gemm(a, b, device=sim), product(a, b))


VIEWS = {
    "reversed": lambda x: x[:32, :32][::-1, ::-1],
    "every other": lambda x: x[::2, ::2],
    "unaligned": lambda x: x[1:33, 3:35],
    "odd stride": lambda x: x.ravel()[: 32 * 33].reshape(32, 33)[:, :32].T,
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_strides_on_every_array(device, kind, view):
    a, b = (view(integers(64, 64, dtype=dtype_on(device, kind), seed=seed)) for seed in (1, 2))
    c, out, expected = view(integers(64, 64)), np.ones((64, 64), np.float32), np.ones((64, 64))
    hw.gemm(a, b, c, out=view(out), device=device)
    view(expected)[...] = product(a, b) + c
    assert_exact(out, expected)


def test_broadcast_operands(device):
    a, b = np.broadcast_to(integers(48), (20, 48)), np.broadcast_to(integers(48, 1), (48, 16))
    assert_exact(hw.gemm(a, b, integers(20, 1), device=device), product(a, b) + integers(20, 1))


@pytest.mark.parametrize("shape", [(0, 5, 8), (5, 0, 8), (5, 6, 0), (0, 0, 0)])
def test_zero_sizes(sim, shape):
    m, n, k = shape
    out = np.full((m, n), np.nan, np.float16)
    np.testing.assert_array_equal(hw.gemm(integers(m, k), integers(k, n), out=out, device=sim), 0)
    assert hw.gemm(integers(0, m, k), integers(k, n), device=sim).shape == (0, m, n)


@pytest.mark.parametrize("out_kind", ["fp16", "bf16", "fp8", "bf8"])
def test_every_tie_rounds_to_even_and_8_bits_saturate(require, target, out_kind):
    device = require(target, "fp16", out_kind)
    dtype = dtype_on(device, out_kind)
    patterns = np.arange(256**dtype.itemsize // 2).astype(f"u{dtype.itemsize}").view(dtype)
    with np.errstate(invalid="ignore"):
        numbers = patterns[np.isfinite(patterns)].astype(np.float32)
    ties = numbers[:-1] + np.diff(numbers) / 2
    c = np.stack([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), -ties])
    expected = c.astype(dtype)
    if dtype.itemsize == 1:
        c[0, :3], expected[0, :3] = (1e9, -np.inf, np.nan), (numbers[-1], -numbers[-1], np.nan)
    zeros = np.zeros((c.shape[1], 8), np.float16)
    result = hw.gemm(zeros[:4], zeros.T, c, out_dtype=out_kind, device=device)
    np.testing.assert_array_equal(result.astype(np.float32), expected.astype(np.float32))


def test_sums_are_kept_in_fp32(device):
    a = np.float16([[2048] + [1] * 999])
    assert hw.gemm(a, np.ones((1000, 1), np.float16), out_dtype="fp32", device=device) == 3047


def test_a_nan_spoils_only_its_own_row_and_column(device):
    a, b = integers(19, 24), integers(21, 24).T
    a[-1, -1], b[-1, -1] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(hw.gemm(a, b, device=device), product(a, b))


def test_beta_of_zero_keeps_nans_in_c_out_of_every_kernel(device, kind):
    cases = [Case(Gemm(size, size, 17, beta=0.0), every_solution=True) for size in (17, 260)]
    assert_conforms(device, kind, cases, edges=["end"])


@pytest.mark.parametrize("n", [16, 8])
def test_ragged_k_and_small_n_read_nothing_past_a_guard_page(device, n):
    cases = [Case(Gemm(4096, n, k, layout)) for k in (94, 88) for layout in ("rcr", "crc")]
    assert_conforms(device, "fp16", cases)


@pytest.mark.parametrize("kinds", [("fp8", "fp8"), ("fp8", "bf8"), ("bf8", "fp8")])
@pytest.mark.parametrize(
    ("scale_a", "scale_b"),
    [(0.5, 3), (np.float32([0.5]), np.array(3, "f4")), (reals(24), reals(24))],
)
def test_scales_for_a_tensor_or_for_rows_and_columns(require, target, kinds, scale_a, scale_b):
    device = require(target, *kinds)
    a, b = (reals(24, 80, dtype=dtype_on(device, kind)) for kind in kinds)
    result = hw.gemm(a, b.T, scale_a=scale_a, scale_b=scale_b, device=device)
    assert result.dtype == ml_dtypes.bfloat16
    assert_close(result, product(a, b.T) * np.reshape(scale_a, (-1, 1)) * scale_b, accumulations=80)


def test_the_other_encoding_is_refused_until_it_is_converted(require, target):
    device = require(target, "fp8", "fp16")
    own, encoding = dtype_on(device, "fp8"), device.target_id.target.fp8
    other = ml_dtypes.float8_e4m3fn if encoding == "fnuz" else ml_dtypes.float8_e4m3fnuz
    good, bad = np.ones((16, 16), own), np.full((16, 16), 0x40, np.uint8).view(other)
    for arguments in ({"a": bad}, {"b": bad}, {"c": bad}, {"out": bad}, {"out_dtype": other}):
        with pytest.raises(hw.DtypeError, match=f"convert_fp8.*to='{encoding}'"):
            hw.gemm(**{"a": good, "b": good} | arguments, device=device)
    values, scale = hw.convert_fp8(bad, to=encoding)
    assert_exact(hw.gemm(values, good, scale_a=scale, device=device), product(bad, good))


def test_int8_sums_are_exact_past_2_to_the_24(require, target):
    device, a = require(target, "int8"), np.full((3, 4001), -127, np.int8)
    result = hw.gemm(a, -a.T, splits=3, device=device)
    np.testing.assert_array_equal(result, np.full((3, 3), -127 * 127 * 4001, np.int32), strict=True)


def test_solutions_can_be_listed_explained_described_and_forced(sim):
    a, b = integers(40, 4096), integers(24, 4096).T
    solutions, account = hw.gemm.solutions(a, b, device=sim), str(hw.gemm.explain(a, b, device=sim))
    assert [s.cycles for s in solutions] == sorted(s.cycles for s in solutions)
    assert f"Chosen: {solutions[0].id}" in account
    assert all(word in account for word in ("data-parallel", "split-k", "rather than"))
    for solution in solutions:
        assert solution.id in hw.gemm.explain(a, b, solution=solution.id, device=sim).launches
        assert "fp16 gemm" in hw.describe(solution)
        assert solution.id in hw.describe(solution.id, detailed=True)


def test_the_estimate_falls_with_more_compute_units(require, sim):
    a = np.empty((4096, 4096), np.float16)
    devices = (require(sim.target_id.name, "fp16", cus=cus) for cus in (4, 64))
    few, many = (hw.gemm.explain(a, a.T, device=device).chosen.cycles for device in devices)
    assert many < few / 4


def test_a_prepared_call_reads_its_arrays_anew(sim):
    a, b = integers(20, 512), integers(512, 24)
    prepared = hw.gemm.prepare(a, b, splits=2, device=sim)
    for _ in range(2):
        a[...] = np.roll(a, 1)
        assert prepared() is prepared.out
        assert_exact(prepared.out, product(a, b))


def test_calls_of_one_shape_keep_their_own_scalars(sim):
    a, b, c = integers(8, 16), integers(16, 8), integers(8, 8)
    for alpha, beta in ((2, 3), (5, 7), (1, 0), (0, 1), (np.float32(4), np.int64(2))):
        result = hw.gemm(a, b, c, alpha=alpha, beta=beta, device=sim)
        assert_exact(result, alpha * product(a, b) + beta * c)


def test_a_missing_kernel_names_the_device_what_is_there_and_the_remedy(sim, require):
    with pytest.raises(hw.NoKernelError) as refusal:
        hw.gemm(integers(8, 8), integers(8, 8), device="sim:gfx1153")
    for words in ("sim:gfx1153", library_of(sim).packs[0].label, "--targets gfx1153"):
        assert words in str(refusal.value)
