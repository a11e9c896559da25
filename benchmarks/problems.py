"""The benchmark's problems: hipwright's public call, its peers in PyTorch, and a reference."""

import random
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

import hipwright as hw

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False  # for the references


class Calls(NamedTuple):
    """On one set of inputs."""

    operation: Any
    arguments: dict[str, Any]
    peers: dict[str, Callable[[], Any]]
    reference: Callable[[], Any]
    prepared: bool = False

    def ours(self, **settings: Any) -> Callable[[], Any]:
        if self.prepared:
            return self.operation.prepare(**self.arguments, **settings)  # type: ignore[no-any-return]
        return partial(self.operation, **self.arguments, **settings)


class Problem(NamedTuple):
    name: str
    flops: int
    footprint: int
    k: int
    dtype: Any
    make: Callable[[], Calls]


def _random(*shape: int, dtype: Any = torch.bfloat16) -> Any:
    return torch.randn(*shape, device="cuda").to(dtype)


def _product(
    m: int, n: int, k: int, make: Callable[[], Calls], dtype: Any = torch.bfloat16, outputs: int = 1
) -> Problem:
    footprint = dtype.itemsize * (m * k + n * k) + 2 * outputs * m * n
    return Problem(f"{m}x{n}x{k}", 2 * m * n * k, footprint, k, dtype, make)


def gemm(m: int, n: int, k: int, padded_too: bool = False) -> Problem:
    def make() -> Calls:
        a, b, ours, theirs = _random(m, k), _random(n, k), _random(m, n), _random(m, n)

        def padded() -> Any:
            product = F.pad(a, (0, -k % 8)) @ F.pad(b, (0, -k % 8, 0, -n % 8)).T
            return product[:, :n].contiguous()

        peers = {"cuBLAS": lambda: torch.mm(a, b.T, out=theirs)} | (
            {"pad, then cuBLAS": padded} if padded_too else {}
        )
        return Calls(
            hw.gemm, {"a": a, "b": b.T, "out": ours}, peers, lambda: a.float() @ b.float().T
        )

    return _product(m, n, k, make)


def unaligned(m: int, n: int, k: int) -> Problem:
    return gemm(m, n, k, padded_too=True)


def fp8(m: int, n: int, k: int) -> Problem:
    def make() -> Calls:
        a, b = (_random(rows, k, dtype=torch.float8_e4m3fn) for rows in (m, n))
        one = torch.ones((), device="cuda")
        return Calls(
            hw.gemm,
            {"a": a, "b": b.T, "scale_a": one, "scale_b": one},
            {"cuBLAS": lambda: torch._scaled_mm(a, b.T, one, one, out_dtype=torch.bfloat16)},
            lambda: a.float() @ b.float().T,
        )

    return _product(m, n, k, make, torch.float8_e4m3fn)


def _gated(a: Any, b: Any, bias: Any, gate: Any) -> Any:
    return F.silu(F.linear(a, b, bias)) * gate


def fused(m: int, n: int, k: int) -> Problem:
    compiled = torch.compile(_gated, mode="max-autotune-no-cudagraphs", dynamic=False)

    def make() -> Calls:
        inputs = a, b, bias, gate = _random(m, k), _random(n, k), _random(n), _random(m, n)
        return Calls(
            hw.gemm,
            {
                "a": a,
                "b": b.T,
                "fusion": "bias_silu_gate",
                "operands": {"bias": bias, "gate": gate},
            },
            {
                "eager PyTorch": partial(_gated, *inputs),
                "torch.compile": partial(compiled, *inputs),
            },
            lambda: _gated(*(tensor.float() for tensor in inputs)),
        )

    return _product(m, n, k, make, outputs=2)


def moe(experts: int, tokens: int, n: int, k: int) -> Problem:
    generator = random.Random(experts * tokens)

    def make() -> Calls:
        ends = [*sorted(generator.randrange(tokens) for _ in range(experts - 1)), tokens]
        offsets = torch.tensor(ends, device="cuda", dtype=torch.int32)
        a, b = _random(tokens, k), _random(experts, n, k).transpose(1, 2)
        return Calls(
            hw.grouped_gemm,
            {"a": a, "b": b, "offsets": offsets},
            {"torch._grouped_mm": lambda: torch._grouped_mm(a, b, offs=offsets)},
            lambda: torch.cat(
                [
                    a[i:j].float() @ w.float()
                    for (i, j), w in zip(pairwise([0, *ends]), b, strict=True)
                ]
            ),
        )

    footprint = 2 * (tokens * k + experts * n * k + tokens * n)
    return Problem(
        f"E{experts} {tokens}x{n}x{k}", 2 * tokens * n * k, footprint, k, torch.bfloat16, make
    )


def ragged(groups: int, top: int) -> Problem:
    generator = random.Random(groups * top)
    shapes = [[generator.randrange(8, top // 8) * 8 for _ in range(3)] for _ in range(groups)]

    def make() -> Calls:
        sets = [(_random(m, k), _random(n, k).T, _random(m, n)) for m, n, k in shapes]
        return Calls(
            hw.grouped_gemm,
            {"a": [a for a, _, _ in sets], "b": [b for _, b, _ in sets]},
            {"a cuBLAS loop": lambda: [torch.mm(a, b, out=d) for a, b, d in sets]},
            lambda: [a.float() @ b.float() for a, b, _ in sets],
            prepared=True,
        )

    flops, footprint = (
        sum(2 * m * n * k for m, n, k in shapes),
        sum(2 * (m * k + n * k + m * n) for m, n, k in shapes),
    )
    return Problem(f"{groups} groups up to {top}", flops, footprint, top, torch.bfloat16, make)


def conv(
    n: int, groups: int, c: int, k: int, size: int, taps: int, stride: int = 1, dims: int = 2
) -> Problem:
    layout = torch.channels_last if dims == 2 else torch.channels_last_3d
    peer = partial(
        F.conv2d if dims == 2 else F.conv3d, stride=stride, padding=taps // 2, groups=groups
    )

    def make() -> Calls:
        x = _random(n, groups * c, *[size] * dims, dtype=torch.half).contiguous(
            memory_format=layout
        )
        w = _random(groups * k, c, *[taps] * dims, dtype=torch.half).contiguous(
            memory_format=layout
        )
        return Calls(
            hw.conv,
            {"x": x, "w": w, **peer.keywords},
            {"cuDNN": lambda: peer(x, w)},
            lambda: _plainly(peer, x, w),
        )

    outputs, depth = n * groups * k * ((size - 1) // stride + 1) ** dims, c * taps**dims
    footprint = 2 * (n * groups * c * size**dims + groups * k * depth + outputs)
    name = f"{dims}D N{n} G{groups} C{c} K{k} S{size} F{taps} s{stride}"
    return Problem(name, 2 * outputs * depth, footprint, depth, torch.half, make)


def _plainly(convolve: Callable[..., Any], x: Any, w: Any) -> Any:
    """cuDNN may pick Winograd or FFT for fp32, which is too inexact for a reference."""
    with torch.backends.cudnn.flags(enabled=False):
        return convolve(x.float().contiguous(), w.float().contiguous())
