"""A small output and a deep K: one tile cannot fill a GPU, so its K loop is shared out."""

import numpy as np

import hipwright as hw
from hipwright.testing import assert_close

random = np.random.default_rng(0)
a = random.standard_normal((96, 16384)).astype(np.float16)
b = random.standard_normal((160, 16384)).astype(np.float16).T
exact = a.astype(np.float64) @ b.astype(np.float64)

print(hw.gemm.explain(a, b), end="\n\n")

for partition in ("data-parallel", "split-k", "stream-k"):
    first, second = (hw.gemm(a, b, partition=partition) for _ in range(2))
    report = assert_close(first, exact, accumulations=16384)
    assert first.tobytes() == second.tobytes()
    how = hw.gemm.solutions(a, b, partition=partition)[0].partition
    print(f"{how}: the same bits twice, and an error of at most {report.max_error:.2g}")
