"""A sample package of kernels."""
