import numpy as np
import pytest
from support import assert_exact, dtype_on, integers, product

import hipwright as hw
from hipwright.testing.placement import Placement

TOKENS, EXPERTS, ENDS = integers(50, 32), integers(4, 24, 32).swapaxes(1, 2), [9, 9, 30, 45]


def routed(ends, tokens=TOKENS, experts=EXPERTS, then=lambda sums, expert, rows: sums):
    result = np.zeros((len(tokens), experts.shape[2]))
    for expert, rows in enumerate(map(slice, [0, *ends], ends)):
        result[rows] = then(product(tokens[rows], experts[expert]), expert, rows)
    return result


def main_launches(selection):
    return [name for name in selection.launches if name.startswith("grouped_gemm")]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_rows_past_the_last_offset_are_zero_whatever_the_fusion(device, dtype):
    offsets, bias = np.repeat(ENDS, 2).astype(dtype)[::2], integers(4, 1, 24)
    arguments = {"offsets": offsets, "fusion": "bias", "operands": {"bias": bias}, "device": device}
    result = hw.grouped_gemm(TOKENS, EXPERTS, **arguments, out=np.full((50, 24), np.nan, "f2"))
    assert_exact(result, routed(ENDS, then=lambda sums, expert, rows: sums + bias[expert]))


@pytest.mark.parametrize("shape", [(), (4,), (4, 24), (4, 1, 24)])
def test_scales_by_row_by_expert_and_by_expert_and_column(device, kind, shape):
    tokens, experts = (array.astype(dtype_on(device, kind)) for array in (TOKENS, EXPERTS))
    by_row, by_expert = integers(50, dtype="f4"), integers(*shape, dtype="f4") + np.float32(4)
    scales = {"scale_a": by_row, "scale_b": by_expert}
    result = hw.grouped_gemm(tokens, experts, offsets=np.int32(ENDS), **scales, device=device)

    def scaled(sums, expert, rows):
        return sums * by_row[rows, None] * (by_expert[expert] if shape else by_expert)

    assert_exact(result, routed(ENDS, then=scaled))


def test_a_prepared_call_follows_its_offsets(sim):
    offsets = np.int32(ENDS)
    prepared = hw.grouped_gemm.prepare(TOKENS, EXPERTS, offsets=offsets, device=sim)
    for offsets[:] in ([50, 50, 50, 50], [0, 0, 0, 1], ENDS):
        assert_exact(prepared(), routed(offsets))


@pytest.mark.parametrize(
    "ends",
    [[30, 9, 45, 20], [-5, 10, -(2**31), 20], [10, 51, 2**31 - 1, 0], [5, 2**32 + 9, -(2**40), 7]],
)
@pytest.mark.parametrize("edge", ["start", "end"])
@pytest.mark.parametrize("settings", [{}, {"splits": 2, "persistent": True}])
def test_bad_offsets_are_clamped_and_reach_no_guard_page(device, ends, edge, settings):
    out = np.full((50, 24), np.nan, np.float16)
    with Placement(device, edge) as placement:
        arrays = placement.place({"a": TOKENS, "b": EXPERTS, "offsets": np.int64(ends), "out": out})
        hw.grouped_gemm(**arrays, **settings, device=device)
        result = placement.fetch(arrays["out"], out).copy()
    assert_exact(result, routed(np.maximum.accumulate(np.clip(ends, 0, 50))))


def test_empty_groups_are_skipped_and_k_of_zero_writes_zeros(device):
    sizes = [(0, 8, 16), (5, 8, 16), (0, 8, 16), (7, 9, 0)]
    a, b = [integers(m, k) for m, _, k in sizes], [integers(k, n) for _, n, k in sizes]
    out = [np.full((m, n), np.nan, np.float16) for m, n, _ in sizes]
    hw.grouped_gemm(a, b, out=out, device=device)
    for result, expected in zip(out, map(product, a, b), strict=True):
        np.testing.assert_array_equal(result, expected)
    assert hw.grouped_gemm.explain(a[::2], b[::2], device=device).launches == ()
    assert hw.grouped_gemm([], [], integers(8), device=device) == []


def test_each_group_has_its_own_strides_and_operands(sim):
    a, b = [integers(9, 40)[:, 1:17], integers(24, 5).T], [integers(8, 16).T, integers(24, 33)]
    c, bias = [integers(9, 8), integers(5, 1)], [integers(8), integers(33, dtype="f4")]
    expected = [s * product(a[g], b[g]) + c[g] + bias[g] for g, s in enumerate((2, 3))]
    fused = {"fusion": "bias", "operands": {"bias": bias}}
    results = hw.grouped_gemm(a, b, c, scale_a=[2, 3], **fused, device=sim)
    assert_exact(results[0], expected[0])
    assert_exact(results[1], expected[1])


def test_ten_thousand_experts(sim):
    experts, ends = integers(10_000, 8, 8), np.arange(10_000) // 25
    arguments = {"a": integers(400, 8), "b": experts, "offsets": ends, "device": sim}
    assert_exact(hw.grouped_gemm(**arguments), routed(ends, integers(400, 8), experts))
    assert len(main_launches(hw.grouped_gemm.explain(**arguments))) == 1


def test_a_list_of_ten_thousand(sim):
    a, b = integers(10_000, 2, 8), integers(10_000, 3, 8).swapaxes(1, 2)
    assert_exact(np.stack(hw.grouped_gemm(list(a), list(b), device=sim)), product(a, b))
    assert len(main_launches(hw.grouped_gemm.explain(list(a[:99]), list(b[:99]), device=sim))) == 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"offsets": None}, "two lists"),
        ({"offsets": ENDS}, "list where an array belongs"),
        ({"offsets": np.int32(ENDS[:3])}, r"\(E,\)"),
        ({"offsets": np.float32(ENDS)}, "int32 or int64"),
        ({"partition": "stream-k"}, "data-parallel or split-k"),
        ({"scale_b": [1.0, 2.0, 3.0, 4.0]}, "list"),
        ({"a": [TOKENS], "b": [EXPERTS[0]], "offsets": None, "c": [[1.0] * 24]}, "is a list"),
        ({"c": integers(4, 24)}, r"\(E, 1, N\)"),
        ({"a": [TOKENS] * 2, "b": [EXPERTS[0], EXPERTS[0].T], "offsets": None}, "Group 1: "),
        ({"a": [TOKENS] * 4, "b": [*EXPERTS], "offsets": None, "scale_a": [2]}, "each of the 4"),
    ],
)
def test_refusals(sim, arguments, complaint):
    with pytest.raises(hw.ArgumentError, match=complaint):
        hw.grouped_gemm(
            **{"a": TOKENS, "b": EXPERTS, "offsets": np.int32(ENDS)} | arguments, device=sim
        )
