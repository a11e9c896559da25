"""A grouped 3x3 convolution with its bias and ReLU, as in a ResNeXt block."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import hipwright as hw
from hipwright.testing import assert_close

GROUPS, CHANNELS = 8, 16  # in each group

random = np.random.default_rng(0)
# The axes are in PyTorch's order. Stored with the channels last, the input needs no copy.
x = random.standard_normal((2, 14, 14, GROUPS * CHANNELS)).astype(np.float16).transpose(0, 3, 1, 2)
w = random.standard_normal((GROUPS * CHANNELS, CHANNELS, 3, 3)).astype(np.float16)
bias = random.standard_normal(GROUPS * CHANNELS).astype(np.float16)

y = hw.conv(x, w, padding=1, groups=GROUPS, fusion="bias_relu", operands={"bias": bias})

padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
windows = sliding_window_view(padded.reshape(2, GROUPS, CHANNELS, 16, 16), (3, 3), (3, 4))
sums = np.einsum("ngchwyx,gkcyx->ngkhw", windows, w.reshape(GROUPS, CHANNELS, CHANNELS, 3, 3))
expected = np.maximum(sums.reshape(y.shape) + bias[:, None, None], 0)
print(assert_close(y, expected, accumulations=9 * CHANNELS))

print("\nThe kernel, as a recipe entry that builds it:")
print(hw.describe(hw.conv.solutions(x, w, padding=1, groups=GROUPS)[0], detailed=True))
