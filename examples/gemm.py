"""Multiplies matrices on this machine's GPU or, without one, on a simulated AMD GPU."""

import numpy as np

import hipwright as hw
from hipwright.testing import assert_close

random = np.random.default_rng(0)
x = random.standard_normal((512, 768)).astype(np.float16)
weight = random.standard_normal((1024, 768)).astype(np.float16)
bias = random.standard_normal(1024).astype(np.float16)
exact = x.astype(np.float64) @ weight.T.astype(np.float64)

choice = hw.gemm.explain(x, weight.T)
print(f"On {choice.device}, {hw.describe(choice.chosen)}")

y = hw.gemm(x, weight.T)
print("x @ weight.T:", assert_close(y, exact, accumulations=768))

y = hw.gemm(x, weight.T, fusion="bias_relu", operands={"bias": bias})
print("with bias and ReLU:", assert_close(y, np.maximum(exact + bias, 0), accumulations=768))
