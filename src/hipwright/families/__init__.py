"""The kernels that hipwright ships."""

FAMILY_NAMED = {"gemm": "gemm", "streamk": "gemm", "grouped_gemm": "grouped_gemm", "conv": "conv"}
