"""Compare results with references, as hipwright's own conformance suite does."""

from hipwright.testing.compare import Report, Tolerance, assert_close, compare, default_tolerance

__all__ = ["Report", "Tolerance", "assert_close", "compare", "default_tolerance"]
