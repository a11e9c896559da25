"""The cost model's constants: cycles, unless they are factors on a nominal rate.

They are a least-squares fit to timings of every solution of several hundred problems on an H200.
For AMD GPUs they are therefore a guess, which `hipwright tune` replaces by measurement.
"""

from typing import NamedTuple


class Weights(NamedTuple):
    start: float = 1440
    crowded: float = 559  # for a grid that leaves the next kernel no room to set up
    clustered: float = 1330
    ramp: float = 2.11  # the first tile's loads overlap nothing
    softness: float = 4.71  # of the maximum of costs that run side by side
    memory: float = 0.879
    packing: float = 2.3

    # One iteration of the K loop.
    least_iteration: float = 187
    least_im2col_iteration: float = 202  # one warp works out each tap
    throttling: float = 0.0785  # with every unit multiplying, the clock drops
    cache_load: float = 0.611
    requests: float = 0.223  # that one unit can make
    straddling_requests: float = 0.209
    straddling_load: float = 0.171
    off_sector: float = 1.88
    skew: float = 0.232  # Stream-K's workers share fewer loads
    latency: float = 1720
    paired: float = 1.34
    promotion: float = 0.016
    lone_promotion: float = 171
    im2col: float = 0.383
    gather: float = 0.611
    gather_misses: float = 0.977

    # The end of a tile.
    epilogue: float = 723
    windows: float = 312  # working out what a gathered tile's rows see
    slab: float = 183
    step: float = 1080  # of a program, for each slab
    operand: float = 393  # the same, as one of Hopper's passes
    activation: float = 1970
    lone_wave: float = 0.833  # of a slab's cost, while the other team multiplies
    turn: float = 148

    # Summing partials.
    arrival: float = 1750
    earlier_sums: float = 0.504  # of the last wave's cost, for each wave before it
    member: float = 587
    partial_write: float = 0.018  # for each byte
    partial_read: float = 0.0191
    second_pass: float = 3160
    second_pass_term: float = 11.2
    second_pass_traffic: float = 1.15


WEIGHTS = Weights()
