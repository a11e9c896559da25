import numpy as np
import pytest
from support import assert_conforms, assert_exact, dtype_on, integers, product, reals
from upstream_cases import stream_k_cases

import hipwright as hw
from hipwright.runtime.simulator import Simulator
from hipwright.testing import assert_close

SHARING = [
    {"partition": "stream-k"},
    {"partition": "stream-k", "reduction": "linear", "persistent": True},
    {"splits": 19, "reduction": "tree"},
    {"splits": 19, "reduction": "second-pass"},
]


@pytest.mark.parametrize("persistent", [False, True])
def test_upstreams_smoke_shapes(require, target, kind, persistent):
    device = require(target, kind, cus=4, seed=1)
    assert_conforms(
        device, kind, stream_k_cases(device, kind, ["smoke"], persistent), edges=["end"]
    )


@pytest.mark.parametrize("settings", [{}, *SHARING])
def test_the_order_of_workgroups_changes_no_bit(require, target, kind, settings):
    devices = [require(target, kind, cus=6, seed=seed) for seed in range(4)]
    a, b = (reals(16, 8192, dtype=dtype_on(devices[0], kind), seed=seed) for seed in (1, 2))
    if settings:
        assert hw.gemm.explain(a, b.T, device=devices[0], **settings).chosen.partition.workers >= 4
    results = [hw.gemm(a, b.T, out_dtype="fp32", device=device, **settings) for device in devices]
    assert_close(results[0], product(a, b.T), accumulations=8192)
    assert len({result.tobytes() for result in results}) == 1


def test_atomics_show_that_those_orders_differ(require, target):
    a, atomic = reals(16, 8192), {"splits": 19, "reduction": "atomic", "out_dtype": "fp32"}
    devices = [require(target, "fp16", seed=seed) for seed in range(4)]
    assert len({hw.gemm(a, a.T, device=device, **atomic).tobytes() for device in devices}) > 1


@pytest.mark.parametrize("settings", SHARING)
def test_a_fusion_is_applied_once_to_the_whole_sum(device, settings):
    a, b, bias = integers(70, 2048), integers(2048, 40), integers(40)
    result = hw.gemm(a, b, fusion="bias_relu", operands={"bias": bias}, device=device, **settings)
    assert_exact(result, np.maximum(product(a, b) + bias, 0))


@pytest.mark.parametrize("fill", [0, 1, "random"])
def test_recycled_workspace(device, monkeypatch, fill):
    """Each call finds what the last one, of another shape, left there."""
    memory = np.random.default_rng(0).integers(2**63, size=1 << 22)
    memory = memory if fill == "random" else np.full_like(memory, fill)

    def allocate(self, size, stream):
        assert size <= memory.nbytes - 256
        return memory.ctypes.data + -memory.ctypes.data % 256

    monkeypatch.setattr(Simulator, "allocate", allocate)
    monkeypatch.setattr(Simulator, "free", lambda *arguments: None)
    for rows, settings in zip((70, 9, 140, 33) * 2, SHARING * 2, strict=True):
        a, b = integers(rows, 1536), integers(40, 1536).T
        assert_exact(hw.gemm(a, b, device=device, **settings), product(a, b))
        for result in hw.grouped_gemm([a[:9]] * 17, [b] * 17, splits=2, device=device):
            assert_exact(result, product(a[:9], b))
