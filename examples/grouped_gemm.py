"""A top-k mixture-of-experts layer with SwiGLU experts, checked against plain PyTorch."""

import torch
from torch.nn.functional import linear, silu

import hipwright as hw
from hipwright.testing import assert_close

TOKENS, WIDTH, HIDDEN, EXPERTS, TOP_K = 200, 256, 384, 8, 2

torch.manual_seed(0)
torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
x = torch.randn(TOKENS, WIDTH).half()
# Stored (E, N, K), as checkpoints have them. Passed transposed, that is the fast path.
w_gate, w_up = (torch.randn(2, EXPERTS, HIDDEN, WIDTH) * WIDTH**-0.5).half()
w_down = (torch.randn(EXPERTS, WIDTH, HIDDEN) * HIDDEN**-0.5).half()
scores, chosen = torch.randn(TOKENS, EXPERTS).topk(TOP_K)
weights = scores.softmax(-1)


def expert_layer(x: torch.Tensor, chosen: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Nothing here waits for the GPU, so it can be compiled or captured in a graph."""
    experts, order = chosen.flatten().sort(stable=True)
    ends = torch.searchsorted(experts, torch.arange(EXPERTS), right=True)
    tokens = x[order // TOP_K]
    up = hw.grouped_gemm(tokens, w_up.mT, offsets=ends)
    hidden = hw.grouped_gemm(
        tokens, w_gate.mT, offsets=ends, fusion="silu_gate", operands={"gate": up}
    )
    weighted = hw.grouped_gemm(
        hidden, w_down.mT, offsets=ends, scale_a=weights.flatten()[order], out_dtype=torch.float32
    )
    return weighted[order.argsort()].view(TOKENS, TOP_K, WIDTH).sum(1)


expected = torch.zeros(TOKENS, WIDTH)
for expert in range(EXPERTS):
    gate, up = (linear(x.float(), w[expert].float()) for w in (w_gate, w_up))
    share = (weights * (chosen == expert)).sum(1, keepdim=True)
    expected += share * linear(silu(gate) * up, w_down[expert].float())

# The two intermediate results are rounded to fp16, which PyTorch's here are not.
print(assert_close(expert_layer(x, chosen, weights), expected, rtol=2e-3, atol=2e-3))
