"""The cost model's constants: cycles, unless they are factors on a nominal rate.

They are a least-squares fit to timings of every solution of several hundred problems on an H200.
For AMD GPUs they are therefore a guess, which `hipwright tune` replaces by measurement.
"""

from typing import NamedTuple


class Weights(NamedTuple):
    start: float = 3600
    clustered: float = 832
    ramp: float = 1.03  # the first tile's loads overlap nothing
    softness: float = 3.39  # of the maximum of costs that run side by side
    memory: float = 0.932
    packing: float = 2.3

    # One iteration of the K loop.
    least_iteration: float = 178
    throttling: float = 0.0977  # with every unit multiplying, the clock drops
    cache_load: float = 0.653
    requests: float = 0.0348  # that one unit can make
    straddling_requests: float = 0.166
    straddling_load: float = 0.262
    off_sector: float = 2.69
    skew: float = 0.0736  # Stream-K's workers share fewer loads
    latency: float = 1590
    narrow: float = 4
    promotion: float = 0.05
    alone: float = 20
    lone_promotion: float = 100
    im2col: float = 0.1
    gather: float = 1.11
    gather_misses: float = 0.333

    # The end of a tile.
    epilogue: float = 125
    windows: float = 1050  # working out what a gathered tile's rows see
    slab: float = 423
    step: float = 1080  # of a program, for each slab
    operand: float = 500  # the same, as one of Hopper's passes
    activation: float = 800
    lone_wave: float = 0.7  # of a slab's cost, while the other team multiplies
    turn: float = 100

    # Summing partials.
    arrival: float = 1970
    member: float = 307
    partial_write: float = 0.0259  # for each byte
    partial_read: float = 0.0166
    second_pass: float = 2950
    second_pass_term: float = 18.7
    second_pass_traffic: float = 1.37

    # Convolution of narrow groups.
    halo_chunk: float = 0.5
    halo_read: float = 0.707
    halo_weights: float = 0.121
    halo_tile: float = 1410
    direct_multiply: float = 0.0165
    direct_tap: float = 0.236
    direct_vector: float = 1.37


WEIGHTS = Weights()
