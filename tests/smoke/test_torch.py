import numpy as np
import pytest
from support import Foreign, python

import hipwright as hw
from hipwright.testing import assert_close

torch = pytest.importorskip("torch")

from torch._subclasses import FakeTensorMode  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch_cases import FUNCTIONS, assert_compiles_once, tensor  # noqa: E402

functional = torch.nn.functional


@pytest.mark.parametrize("function", FUNCTIONS)
def test_compiles_whole_with_dynamic_shapes(sim, function):
    assert_compiles_once(function, "aot_eager", device=sim.name)


def test_compiles_as_the_first_use_of_hipwright(sim):
    program = """import torch, hipwright as hw
square = torch.compile(lambda x: hw.gemm(x, x), fullgraph=True, backend="aot_eager")
print(square(torch.ones(8, 8).half()).sum().item())"""
    assert python("-c", program).stdout == "512.0\n"


@pytest.mark.parametrize("out_dtype", [None, "fp8", np.float32, torch.float16])
def test_compiled_fp8_has_the_dtype_that_eager_has(require, out_dtype):
    device, x = require("gfx942", "fp8"), tensor(16, 32, dtype=torch.float8_e4m3fnuz)
    solution = hw.gemm.solutions(x, x.T, device=device)[-1]

    def square(x):
        return hw.gemm(x, x.T, out_dtype=out_dtype, device=device, solution=solution)

    torch.compiler.reset()
    result = torch.compile(square, fullgraph=True, backend="aot_eager")(x)
    assert result.dtype == square(x).dtype
    assert torch.equal(result.float(), square(x).float())


@pytest.mark.parametrize("compiled", [False, True])
def test_gradients_are_refused_and_parameters_work_without_them(sim, compiled):
    x, w = tensor(5, 16), torch.nn.Parameter(tensor(16, 8))

    def layer(x):
        return hw.gemm(x, w, device=sim.name)

    for mode in (torch.no_grad, torch.inference_mode, torch.enable_grad):
        torch.compiler.reset()
        call = torch.compile(layer, backend="aot_eager") if compiled else layer
        with mode():
            if mode is torch.enable_grad:
                with pytest.raises(hw.ArgumentError, match=r"gradient.*no_grad"):
                    call(x)
            else:
                assert torch.equal(call(x), x @ w)


@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_a_traced_graph_has_the_call_and_not_its_first_result(sim, mode):
    x, other = tensor(16, 16), 2 * tensor(16, 16)
    graph = make_fx(lambda x: hw.gemm(x, x, device=sim), tracing_mode=mode)(x)
    assert torch.equal(graph(other), other @ other)


def test_fake_tensors_give_a_fake_result_and_numpy_a_real_one(sim):
    ones = np.ones((8, 8), np.float16)
    with FakeTensorMode():
        x = torch.empty(5, 16, dtype=torch.float16)
        assert hw.gemm(x, x.T, device=sim).shape == (5, 5)
        assert (hw.gemm(ones, ones, device=sim) == 8).all()


@pytest.mark.parametrize("first_row", [0, 4])
def test_a_tensor_whose_storage_was_freed_is_refused(sim, first_row):
    x, w = tensor(8, 16), tensor(first_row + 16, 8).clone()[first_row:]
    hw.gemm(x, w, device=sim)
    w.untyped_storage().resize_(0)
    with pytest.raises(hw.ArgumentError, match="b is fake or its storage was freed"):
        hw.gemm(x, w, device=sim)


def test_autograd_notices_that_out_was_overwritten(sim):
    saved = tensor(8, 8)
    loss = (tensor(8, 8).requires_grad_() * saved).sum()
    hw.gemm(tensor(8, 16), tensor(16, 8), out=saved, device=sim)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.parametrize(
    ("x", "w", "window"),
    [
        ((2, 6, 19), (4, 3, 5), {"stride": 2, "padding": 3, "groups": 2}),
        ((6, 19), (4, 6, 4), {"padding": "same", "dilation": 3}),
        ((2, 3, 17, 13), (24, 3, 7, 7), {"stride": 2, "padding": 3}),
        ((1, 24, 9, 8), (56, 24, 3, 2), {"padding": (0, 2), "dilation": (2, 1)}),
        ((2, 56, 6, 7), (56, 1, 3, 3), {"padding": 1, "groups": 56}),
        ((2, 8, 6, 7), (16, 1, 3, 3), {"padding": "valid", "groups": 8}),
        ((2, 16, 5, 5), (8, 16, 1, 1), {"padding": 2, "stride": [3]}),
        ((1, 8, 5, 6, 7), (6, 4, 2, 3, 1), {"stride": (1, 2, 3), "padding": 1, "groups": 2}),
    ],
)
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_conv_agrees_with_pytorch(device, x, w, window, channels_last):
    x, w, bias = tensor(*x), tensor(*w), tensor(w[0])
    channel = x.ndim - w.ndim + 1
    if channels_last:
        x = x.movedim(channel, -1).contiguous().movedim(-1, channel)
    y = hw.conv(x, w, bias, **window, device=device)
    theirs = getattr(functional, f"conv{w.ndim - 2}d")
    assert torch.equal(y, theirs(x.double(), w.double(), bias.double(), **window).half())
    assert (y.movedim(channel, -1) if channels_last else y).is_contiguous()


@pytest.mark.parametrize(
    ("fusion", "theirs"),
    [
        ("bias_relu", functional.relu),
        ("bias_gelu", functional.gelu),
        ("bias_gelu_tanh", lambda x: functional.gelu(x, approximate="tanh")),
        ("bias_silu", functional.silu),
    ],
)
def test_activations_are_pytorchs(sim, fusion, theirs):
    x, w, bias = tensor(40, 16) / 8, tensor(24, 16), tensor(24) / 3
    operands = {"bias": bias}
    y = hw.gemm(x, w.T, fusion=fusion, operands=operands, out_dtype=torch.float32, device=sim)
    assert_close(y, theirs(functional.linear(x.double(), w.double(), bias.double())))


def test_batch_norm_is_pytorchs(sim):
    x, w = tensor(2, 8, 6, 6), tensor(16, 8, 3, 3)
    bias, mean, variance, gamma, beta = tensor(5, 16).abs().float() + 1
    operands = {"bias": bias, "mean": mean, "variance": variance, "gamma": gamma, "beta": beta}
    operands |= {"eps": 1e-4, "low": 0, "high": 6}
    y = hw.conv(x, w, fusion="bias_bnorm_clamp", operands=operands, device=sim)
    convolved = functional.conv2d(x.float(), w.float(), bias)
    normed = functional.batch_norm(convolved, mean, variance, gamma, beta, eps=1e-4)
    assert_close(y, normed.clamp(0, 6))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz])
def test_dlpack_carries_the_dtypes_that_numpy_lacks(require, dtype):
    device = require("gfx942", "bf16", "fp8", "bf8")
    x, out = tensor(16, 32, dtype=dtype), torch.empty(16, 16)
    hw.gemm(Foreign(x), Foreign(x.T), out=Foreign(out), device=device)
    assert torch.equal(out, x.float() @ x.float().T)


def test_numbers_that_change_between_compiled_calls(sim):
    def depthwise(x, w, alpha, stride):
        return hw.conv(x, w, stride=stride, groups=x.shape[1], alpha=alpha, device=sim.name)

    torch.compiler.reset()
    compiled = torch.compile(depthwise, fullgraph=True, backend="aot_eager")
    for channels, alpha, stride in ((8, 2.0, 1), (16, 3.0, 2), (24, 0.5, 3), (24, 4.0, 2)):
        inputs = tensor(2, channels, 9, 9), tensor(channels, 1, 3, 3), alpha, stride
        assert torch.equal(compiled(*inputs), depthwise(*inputs))


def test_fp8_converts_as_it_does_in_numpy():
    values = (tensor(6, 8) / 2).to(torch.float8_e4m3fn).T
    converted, scale = hw.convert_fp8(values, torch.tensor(3.0), to="fnuz")
    assert (converted.dtype, converted.stride()) == (torch.float8_e4m3fnuz, values.stride())
    assert torch.equal(converted.float() * scale, values.float() * 3)
