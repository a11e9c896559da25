"""NumPy's arrays are copied to the GPU and back."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from support import assert_exact, dtype_on, integers, product

import hipwright as hw


def test_host_arrays_go_to_the_gpu_by_default(gpu, kind):
    a, b = (integers(*shape, dtype=dtype_on(gpu, kind)) for shape in ((70, 96), (96, 50)))
    assert hw.gemm.explain(a, b).device == repr(gpu)
    assert_exact(hw.gemm(a, b), product(a, b))


def test_strides_broadcasts_and_gaps_survive_the_copies(gpu):
    a, b, c = integers(3, 80, 90)[:, ::-2, 1::3], integers(25, 30).T, integers(25)
    whole = np.full((3, 40, 60), 7, np.float16)
    hw.gemm(a, b, np.broadcast_to(c, (40, 25)), out=whole[..., :50:2], device=gpu)
    expected = np.full(whole.shape, 7.0)
    expected[..., :50:2] = product(a, b) + c
    assert_exact(whole, expected)


def test_out_may_be_c(gpu):
    a, b, c = integers(33, 64), integers(64, 17), integers(33, 17)
    expected = product(a, b) + 2 * c
    assert_exact(hw.gemm(a, b, c, beta=2, out=c, device=gpu), expected)


def test_lists_of_host_arrays(gpu):
    a, b = [integers(m, 24) for m in (5, 0, 130)], [integers(24, n) for n in (9, 4, 64)]
    for result, left, right in zip(hw.grouped_gemm(a, b, device=gpu), a, b, strict=True):
        np.testing.assert_array_equal(result, product(left, right))


def test_threads_that_have_never_touched_the_gpu(gpu):
    def work(seed):
        a, b = integers(20 + seed % 5, 512, seed=seed), integers(512, 40, seed=seed)
        assert_exact(hw.gemm(a, b, splits=1 + seed % 3, device=gpu), product(a, b))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(200)))
