"""PyTorch's tensors on the GPU: streams, graphs, compilation and size."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support import Foreign

import hipwright as hw

torch = pytest.importorskip("torch")

from torch_cases import FUNCTIONS, assert_compiles_once, tensor  # noqa: E402


@pytest.fixture
def on(gpu):
    """PyTorch's name for the GPU."""
    with torch.cuda.device(gpu.ordinal):
        yield f"cuda:{gpu.ordinal}"
        torch.cuda.synchronize()
        torch.cuda.empty_cache()


def product(a, b):
    return (a.double() @ b.double()).to(a.dtype)


def captured(function):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def keep_busy(on):
    """Queues enough on the current stream that work on any other would overtake it."""
    large = torch.ones(4096, 4096, device=on)
    for _ in range(4):
        large @ large


@pytest.mark.parametrize("function", FUNCTIONS)
def test_compiles_whole_with_dynamic_shapes(on, function):
    assert_compiles_once(function, "inductor", on)


def test_tensors_on_two_devices_are_refused(on):
    with pytest.raises(hw.ArgumentError, match="Move them together"):
        hw.gemm(tensor(8, 8, on=on), tensor(8, 8))


def test_calls_run_on_the_current_stream(on):
    a, b = tensor(300, 2048, on=on), tensor(2048, 200, on=on)
    late = torch.zeros_like(a)
    hw.gemm(late, b, splits=4)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        keep_busy(on)
        result = hw.gemm(late.copy_(a), b, splits=4)
        assert torch.equal(result, product(a, b))


def test_other_dlpack_arrays_are_ordered_by_stream(on):
    a, b, out = tensor(300, 2048, on=on), tensor(2048, 200, on=on), tensor(300, 200, on=on)
    late, stream = torch.zeros_like(a), torch.cuda.Stream()
    keep_busy(on)
    hw.gemm(Foreign(late.copy_(a)), Foreign(b), out=Foreign(out), splits=4, stream=stream)
    stream.synchronize()
    assert torch.equal(out, product(a, b))


@pytest.mark.parametrize("settings", [{}, {"partition": "stream-k"}, {"splits": 9}])
def test_the_first_call_of_a_shape_can_be_captured(on, settings):
    a, b = tensor(777, 4099, on=on, dtype=torch.bfloat16), tensor(4099, 333, on=on).bfloat16()
    graph, result = captured(lambda: hw.gemm(a, b, **settings))
    for _ in range(3):
        a.copy_(a.roll(1, 0))
        graph.replay()
        assert torch.equal(result, product(a, b))


def test_a_captured_convolution(on):
    x, w = tensor(2, 24, 15, 15, on=on), tensor(56, 12, 3, 3, on=on)
    graph, result = captured(lambda: hw.conv(x, w, padding=1, groups=2))
    x.neg_()
    graph.replay()
    expected = torch.nn.functional.conv2d(x.cpu().double(), w.cpu().double(), padding=1, groups=2)
    assert torch.equal(result.cpu(), expected.half())


def test_captured_experts_follow_their_offsets(on):
    tokens, experts = tensor(300, 256, on=on), tensor(3, 128, 256, on=on).mT
    offsets = torch.zeros(3, dtype=torch.int32, device=on)
    graph, result = captured(lambda: hw.grouped_gemm(tokens, experts, offsets=offsets))
    for ends in ([100, 200, 300], [0, 0, 7], [299, 299, 300]):
        offsets.copy_(torch.tensor(ends))
        graph.replay()
        expected = torch.zeros_like(result)
        for start, end, expert in zip([0, *ends], ends, experts, strict=False):
            expected[start:end] = product(tokens[start:end], expert)
        assert torch.equal(result, expected)


def test_a_list_is_captured_only_once_prepared(on):
    a, b = (
        [tensor(*shape, on=on) for shape in pair]
        for pair in [[(70, 64), (9, 40)], [(64, 8), (40, 33)]]
    )
    prepared = hw.grouped_gemm.prepare(a, b)
    with pytest.raises(hw.ArgumentError, match="prepare"):
        captured(lambda: [a[0] + 1, hw.grouped_gemm(a, b)])
    graph, results = captured(prepared)
    a[1].neg_()
    graph.replay()
    torch.testing.assert_close(results, list(map(product, a, b)), rtol=0, atol=0)


@pytest.mark.parametrize("reduction", ["linear", "tree"])
def test_two_streams_a_busy_gpu_and_dirty_workspace_change_no_bit(on, reduction):
    a, b = torch.randn(2, 17, 200, 8192, device=on).half()

    def both():
        grouped = hw.grouped_gemm(list(a), list(b.mT), splits=9, reduction=reduction)
        return torch.stack(
            [hw.gemm(a[0], b[0].T, partition="stream-k", reduction=reduction), *grouped]
        )

    first, results = both(), []
    torch.testing.assert_close(first[1:], product(a, b.mT), rtol=2e-3, atol=0.05)
    streams, busy = [torch.cuda.default_stream(), torch.cuda.Stream()], torch.cuda.Stream()
    torch.cuda.synchronize()
    for turn in range(40):
        with torch.cuda.stream(busy):
            keep_busy(on)
        with torch.cuda.stream(streams[turn % 2]):
            torch.empty(1 << 24, dtype=torch.int32, device=on).random_()
            results.append(both())
    torch.cuda.synchronize()
    assert all(torch.equal(result, first) for result in results)


def test_four_threads_on_their_own_streams_leak_nothing(on):
    a, b = tensor(400, 1024, on=on), tensor(1024, 72, on=on)
    expected, streams = product(a, b), [torch.cuda.Stream() for _ in range(4)]
    torch.cuda.synchronize()

    def work(stream, calls):
        with torch.cuda.stream(stream):
            for call in range(calls):
                rows = 1 + call % 400
                result = hw.gemm(a[:rows], b, splits=1 + call % 2)
                assert call % 97 or torch.equal(result, expected[:rows])

    def held_after(calls):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, streams, [calls] * 4))
        torch.cuda.synchronize()
        return torch.cuda.memory_allocated(), torch.cuda.mem_get_info()[0]

    (allocated, free), (allocated_after, free_after) = held_after(800), held_after(25_000)
    assert allocated_after == allocated
    assert free - free_after < 64 << 20


@pytest.mark.parametrize("transposed", [False, True])
def test_matrices_of_more_than_2_to_the_31_elements(on, transposed):
    block, b = tensor(1031, 512, on=on), tensor(512, 512, on=on)
    a = block.T.repeat(1, 4200).T if transposed else block.repeat(4200, 1)
    result = hw.gemm(a, b.T)
    assert min(a.numel(), result.numel()) > 2**31
    assert torch.equal(result.view(4200, -1, 512), product(block, b.T).expand(4200, -1, -1))


@pytest.mark.parametrize("groups", [1, 2, 64])
@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
def test_images_of_more_than_2_to_the_31_elements(on, groups, layout):
    images, w = tensor(3, 64, 128, 128), tensor(64, 64 // groups, 3, 3)
    expected = torch.nn.functional.conv2d(images.float(), w.float(), padding=1, groups=groups)
    x = images.to(on).repeat(700, 1, 1, 1).contiguous(memory_format=layout)
    result = hw.conv(x, w.to(on), padding=1, groups=groups).unflatten(0, (700, 3))
    assert x.numel() > 2**31
    assert torch.equal(result, expected.half().to(on).expand_as(result))
