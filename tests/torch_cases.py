"""Functions that call hipwright on PyTorch's tensors, for `torch.compile` on any device."""

import torch

import hipwright as hw

GATED = hw.Fusion("silu(acc) * gate * s", tensors=["gate"], scalars=["s"])


def tensor(*shape, on="cpu", dtype=torch.float16):
    generator = torch.Generator().manual_seed(hash(shape) % 1000)
    return torch.randint(-3, 4, shape, generator=generator).to(on, dtype)


def linear(x, w, bias, **where):
    return hw.gemm(x, w.T, fusion="bias_relu", operands={"bias": bias}, **where) + 1


def batched(x, w, bias, **where):
    return hw.gemm(
        x[:, None].expand(-1, 2, -1), w.T, bias, beta=2, out_dtype=torch.float32, **where
    )


def gated(x, w, bias, **where):
    return hw.gemm(x, w.T, fusion=GATED, operands={"gate": bias, "s": 0.5}, alpha=0.25, **where)


def accumulated(x, w, bias, **where):
    total = bias.repeat(x.shape[0], 1)
    hw.gemm(x, w.T, total, out=total, partition="stream-k", **where)
    return total


def listed(x, w, bias, **where):
    return hw.grouped_gemm([x, x[1:, :8]], [w.T, w[:8]], scale_a=[bias[0] + 4, 2.0], **where)


def experts(x, w, bias, **where):
    ends = torch.arange(1, 4, device=x.device) * x.shape[0] // 4
    return hw.grouped_gemm(x, w.view(3, -1, w.shape[1]).mT, offsets=ends, **where)


def convolved(x, w, bias, **where):
    image = x.view(1, -1, 4, 8).permute(0, 3, 1, 2)
    return hw.conv(image, w.view(24, 4, 2, 4), bias, (2, 1), ((1, 0), 2), groups=2, **where)


def convolved_in_place(x, w, bias, **where):
    y = x.new_zeros(x.shape[0], 25, 4)
    hw.conv(x.view(-1, 8, 4), w[:, :24].view(24, 8, 3), padding="same", out=y[:, 1:], **where)
    return y


FUNCTIONS = [linear, batched, gated, accumulated, listed, experts, convolved, convolved_in_place]


def assert_compiles_once(function, backend, on="cpu", **where):
    """One graph serves three sizes, and gives eager's values and strides."""
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=backend)
    for rows, stance in ((19, "default"), (37, "fail_on_recompile"), (50, "fail_on_recompile")):
        inputs = tensor(rows, 32, on=on), tensor(24, 32, on=on), tensor(24, on=on)
        with torch.compiler.set_stance(stance):
            result = compiled(*inputs, **where)
        expected = function(*inputs, **where)
        assert expected[0].any()
        torch.testing.assert_close(result, expected, rtol=0, atol=0, check_stride=True)
