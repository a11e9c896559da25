"""The cost model's constants: cycles, unless they are factors on a nominal rate.

They are a least-squares fit to timings of every solution of several hundred problems on an H200.
For AMD GPUs they are therefore a guess, which `hipwright tune` replaces by measurement.
"""

from typing import NamedTuple


class Weights(NamedTuple):
    start: float = 1380
    crowded: float = 551
    clustered: float = 1130
    ramp: float = 2.35  # the first tile's loads overlap nothing
    softness: float = 4.24  # of the maximum of costs that run side by side
    memory: float = 0.866
    packing: float = 2.3

    # One iteration of the K loop.
    least_iteration: float = 203
    throttling: float = 0.0671  # with every unit multiplying, the clock drops
    cache_load: float = 0.594
    requests: float = 0.167  # that one unit can make
    straddling_requests: float = 0.23
    straddling_load: float = 0.178
    off_sector: float = 1.73
    skew: float = 0.22  # Stream-K's workers share fewer loads
    latency: float = 1520
    paired: float = 1.35
    promotion: float = 0.0364
    lone_promotion: float = 168
    im2col: float = 0.431
    gather: float = 0.677
    gather_misses: float = 0.979

    # The end of a tile.
    epilogue: float = 755
    windows: float = 344  # working out what a gathered tile's rows see
    slab: float = 138
    step: float = 1080  # of a program, for each slab
    operand: float = 394  # the same, as one of Hopper's passes
    activation: float = 1960
    lone_wave: float = 0.818  # of a slab's cost, while the other team multiplies
    turn: float = 260

    # Summing partials.
    arrival: float = 1740
    earlier_sums: float = 0.455  # of the last wave's cost, for each wave before it
    member: float = 569
    partial_write: float = 0.0144  # for each byte
    partial_read: float = 0.0197
    second_pass: float = 3260
    second_pass_term: float = 14.2
    second_pass_traffic: float = 1.13


WEIGHTS = Weights()
