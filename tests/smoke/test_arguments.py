"""What calls take, and how they refuse the rest."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import Foreign, assert_exact, integers, product, python

import hipwright as hw

A, B, C = integers(16, 24), integers(24, 8), integers(16, 8)
READ_ONLY = np.broadcast_to(C, C.shape)


class Unversioned(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("wrap", [Foreign, Unversioned])
def test_dlpack(sim, wrap):
    out = wrap(np.zeros((8, 16), np.float32).T)
    assert hw.gemm(wrap(A[::-1]), wrap(B), wrap(C[0]), out=out, device=sim) is out
    assert_exact(out.array, product(A[::-1], B) + C[0])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"b": B.T}, "transpose missing"),
        ({"a": integers(2, 16, 24), "b": integers(3, 24, 8)}, "do not broadcast"),
        ({"a": A.tolist()}, "list where an array belongs"),
        ({"a": None}, "where an array belongs"),
        ({"a": np.ma.masked_array(A)}, "where an array belongs"),
        ({"a": A.astype(np.float64)}, "float64, which no kernel takes"),
        ({"a": A.astype(">f2")}, "which no kernel takes"),
        ({"a": A.astype(np.float32)}, "Convert one of them"),
        ({"a": Foreign(A)}, "Pass out="),
        ({"c": C.T}, "c has the shape"),
        ({"c": [C]}, "list"),
        ({"scale_a": [1.0] * 16}, "list"),
        ({"out": [C.copy()]}, "list"),
        ({"out": 0}, "out"),
        ({"out": C.T.copy()}, "out has the shape"),
        ({"out": READ_ONLY}, "read-only"),
        ({"out": Foreign(READ_ONLY)}, "read-only|cannot be shared"),
        ({"out": C.copy(), "out_dtype": "fp32"}, "Leave out_dtype out"),
        ({"out_dtype": "int32"}, "cannot be int32"),
        ({"out_dtype": np.float64}, "Unknown dtype"),
        ({"alpha": C}, "must be a number"),
        ({"scale_a": np.ones(5, "f4")}, "scale_a has the shape"),
        ({"partition": "streamk"}, "Did you mean 'stream-k'"),
        ({"partition": ["auto"]}, "wrong type"),
        ({"splits": 0}, "splits must be"),
        ({"splits": 2, "partition": "stream-k"}, "splits is for split-k"),
        ({"reduction": "atomic"}, "needs fp32 output"),
        ({"solution": "gemm"}, "is not a solution"),
        ({"fusion": "bias"}, "takes the operands bias"),
        ({"operands": {"bias": C}}, "Without a fusion"),
        ({"fusion": "gated"}, r'\[fusions.gated\].*fusions = \["gated"\]'),
        ({"dtype": "fp32"}, "Did you mean 'out_dtype'"),
        ({"device": "gpu"}, "not a device"),
        ({"device": "hip:99"}, "no device hip:99"),
        ({"device": "sim:gfx11"}, "not one AMD target"),
        ({"stream": "default"}, "not a stream"),
    ],
)
def test_refusals(sim, arguments, complaint):
    with pytest.raises(hw.Error, match=complaint):
        hw.gemm(**{"a": A, "b": B, "device": sim} | arguments)


@pytest.mark.parametrize(
    "settings", [{}, *({"splits": 3, "reduction": r} for r in ("tree", "second-pass", "atomic"))]
)
def test_out_may_be_c(device, settings):
    a, b, c = integers(37, 600), integers(600, 29), integers(37, 29, dtype=np.float32)
    expected = product(a, b) - 2 * c
    assert hw.gemm(a, b, c, beta=-2, out=c, device=device, **settings) is c
    assert_exact(c, expected)


@pytest.mark.parametrize(
    "overlapping",
    [
        lambda x: {"a": x[:16]},
        lambda x: {"b": x[15:31]},
        lambda x: {"c": x[1:17]},
        lambda x: {"c": x[:16].T},
        lambda x: {"c": x[0]},
        lambda x: {"fusion": "silu_gate", "operands": {"gate": x[:16]}},
        lambda x: {"out": np.lib.stride_tricks.as_strided(x, (16, 16), (16, 2))},
    ],
)
def test_any_other_overlap_is_refused_with_nothing_written(sim, overlapping):
    memory, square = integers(32, 16), integers(16, 16)
    arguments = {"a": square, "b": square, "out": memory[:16]} | overlapping(memory)
    with pytest.raises(hw.ArgumentError, match="overlap"):
        hw.gemm(**arguments, device=sim)
    np.testing.assert_array_equal(memory, integers(32, 16))


def test_overlap_is_judged_on_every_call_and_by_element(sim):
    left, right, other = *np.hsplit(integers(16, 32), 2), integers(16, 32)[:, :16]
    assert_exact(hw.gemm(left, other, out=right, device=sim), product(left, other))
    with pytest.raises(hw.ArgumentError, match="overlaps a"):
        hw.gemm(left, other, out=left, device=sim)


@pytest.mark.parametrize("groups", [2, 20])  # few enough to try each pair, and too many
def test_overlap_by_one_element_is_found_in_a_list(sim, groups):
    a, memory = [integers(4, 4)] * groups, integers(groups * 16)
    outs = list(memory.reshape(groups, 4, 4))
    hw.grouped_gemm(a, a, outs, out=outs, device=sim)
    outs[1] = memory[15:31].reshape(4, 4)
    with pytest.raises(hw.ArgumentError, match="overlaps"):
        hw.grouped_gemm(a, a, out=outs, device=sim)


def test_addresses_seen_before_take_the_scalars_of_this_call(sim):
    inputs = [integers(16, 16, seed=seed) for seed in range(2)]
    b, out = integers(16, 16), np.empty((16, 16), np.float32)
    for alpha, a in enumerate(inputs * 3, 2):
        assert_exact(hw.gemm(a, b, alpha=alpha, out=out, device=sim), alpha * product(a, b))


def test_threads_share_plans_and_keep_their_own_results(sim):
    def work(seed):
        a, b = integers(9 + seed % 3, 256, seed=seed), integers(256, 17, seed=seed)
        result = hw.gemm(a, b, alpha=seed + 2, splits=2, out_dtype="fp32", device=sim)
        (listed,) = hw.grouped_gemm([a], [b], device=sim)
        assert_exact(result, (seed + 2) * product(a, b))
        assert_exact(listed, product(a, b))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(200)))


def test_calls_import_no_build_tool(sim):
    program = f"""import sys, numpy, hipwright as hw, hipwright.testing.conformance
x = numpy.ones((1, 8, 8), "f2")
hw.gemm(x, x, device="{sim}"), hw.conv(x, x, device="{sim}")
print(*sys.modules)"""
    imported = set(python("-c", program).stdout.split())
    assert "hipwright.runtime.simulator" in imported
    assert not imported & {"pydantic", "scikit_build_core", "hipwright.build", "torch"}


def test_a_list_that_mixes_numbers_and_arrays_keeps_its_order(sim):
    scales = [2.0, np.float32([10]), 3.0]
    results = hw.grouped_gemm([A] * 3, [B] * 3, scale_a=scales, out_dtype="fp32", device=sim)
    for result, scale in zip(results, scales, strict=True):
        assert_exact(result, scale * product(A, B))


@pytest.mark.parametrize("addends", [[], [None, C, C]])
def test_a_list_with_gaps_is_refused(sim, addends):
    with pytest.raises(hw.ArgumentError, match="empty or has a None"):
        hw.grouped_gemm([A, A], [B, B], addends, device=sim)


def test_a_scale_broadcasts_against_the_result_of_a_vector(sim):
    batch, scale = A.reshape(4, 4, 24), np.float32([[1], [2], [4], [8]])
    result = hw.gemm(batch, B[:, 0], scale_b=scale, out_dtype="fp32", device=sim)
    assert_exact(result, scale * product(batch, B[:, 0]))


@pytest.mark.parametrize("length", [2, 5])
def test_a_group_major_bias_needs_a_value_for_each_channel(sim, length):
    x, w = integers(1, 2, 2, 5, 5), integers(4, 2, 3, 3)
    with pytest.raises(hw.ArgumentError, match="for 4 channels"):
        hw.conv(x, w, np.ones(length, np.float32), groups=2, device=sim)


def test_a_fusion_and_its_scales_share_one_limit(sim):
    longest = hw.Fusion(f"(acc{'+p' * 20}) + (p{'+p' * 21})", tensors=["p"])
    factors = {"alpha": 2, "beta": 2, "scale_a": 2, "scale_b": 2}
    with pytest.raises(hw.ArgumentError, match="the limit is"):
        hw.gemm(A, B, 1.0, fusion=longest, operands={"p": C}, device=sim, **factors)


def test_a_prepared_call_keeps_the_memory_of_a_tensor_whose_data_is_replaced(sim):
    torch = pytest.importorskip("torch")
    weights = torch.from_numpy(B).clone()
    multiply = hw.gemm.prepare(torch.from_numpy(A), weights, device=sim)
    weights.data = torch.zeros_like(weights)
    recycled = [torch.full_like(weights, 7) for _ in range(8)]
    assert_exact(multiply().numpy(), product(A, B))
    assert all((tensor == 7).all() for tensor in recycled)
