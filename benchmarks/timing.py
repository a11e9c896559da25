"""Timing on a GPU by graph replay, and the check of what was timed."""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import torch

from hipwright.testing import default_tolerance

PAST_THE_CACHE = 150e6  # bytes: three times Hopper's L2


def copies_for(footprint: int) -> int:
    """How many sets of inputs to rotate through, so that none is still cached at its next turn."""
    return max(2, min(48, math.ceil(PAST_THE_CACHE / footprint)))


class Replay:
    """A graph of calls. `result` is what the first of them gives."""

    def __init__(self, calls: Sequence[Callable[[], Any]]) -> None:
        for call in calls[:2]:
            call()
        torch.cuda.synchronize()
        self.calls, self.graph = calls, torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.result = calls[0]()
            for call in calls[1:]:
                call()

    def microseconds(self) -> float:
        """For one call."""
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.graph.replay()  # keeps the GPU busy while the next launch is on its way
        start.record()
        self.graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end) * 1e3 / len(self.calls))


def side_by_side(replays: dict[str, Replay], rounds: int = 7) -> dict[str, float]:
    """Medians. The contestants take turns, so that all see the same clocks and temperature."""
    times = [
        {name: replay.microseconds() for name, replay in replays.items()} for _ in range(rounds)
    ]
    return {name: statistics.median(turn[name] for turn in times) for name in replays}


def check(result: Any, expected: Any, accumulations: int, inputs: Any) -> None:
    """Against an fp32 reference, on the GPU, to hipwright.testing's default tolerance."""
    if isinstance(result, list):
        result, expected = (torch.cat([t.flatten() for t in side]) for side in (result, expected))
    rtol, atol = default_tolerance(result.dtype, accumulations, float(expected.abs().max()), inputs)
    torch.testing.assert_close(result.float(), expected, rtol=rtol, atol=atol)


def machine() -> str:
    versions = f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    return f"an {torch.cuda.get_device_name()}, with {versions}"
