"""Runs the kernels that a package built from its own sources."""
