"""The cost model's constants: cycles, unless they are factors on a nominal rate.

They are a least-squares fit to timings of every solution of several hundred problems on an H200.
For AMD GPUs they are therefore a guess, which `hipwright tune` replaces by measurement.
"""

from typing import NamedTuple


class Weights(NamedTuple):
    start: float = 3490
    clustered: float = 700
    ramp: float = 1.08  # the first tile's loads overlap nothing
    softness: float = 4.6  # of the maximum of costs that run side by side
    memory: float = 0.913
    packing: float = 2.5

    # One iteration of the K loop.
    least_iteration: float = 185
    promotion: float = 0.03  # of 8-bit sums
    throttling: float = 0.135  # with every unit multiplying, the clock drops
    lds: float = 0.4
    unit_load: float = 0.2  # one unit can load faster than its share of the cache's rate
    cache_load: float = 0.7
    skew: float = 0.21  # Stream-K's workers share fewer loads
    latency: float = 1990
    gather: float = 1
    gather_misses: float = 0.5

    # The end of a tile.
    epilogue: float = 264
    windows: float = 500  # working out what a gathered tile's rows see
    slab: float = 510
    step: float = 1360  # of a program, for each slab
    overlap: float = 0.03  # what it costs another workgroup on the same unit

    # Summing partials.
    arrival: float = 1850
    member: float = 298
    partial_write: float = 0.0196  # for each byte
    partial_read: float = 0.0186
    second_pass: float = 3000
    second_pass_term: float = 30
    second_pass_traffic: float = 1.46

    # Convolution of narrow groups.
    halo_chunk: float = 0.8
    halo_read: float = 0.5
    halo_weights: float = 2
    halo_tile: float = 900
    halo_latency: float = 1500
    direct_multiply: float = 0.012
    direct_tap: float = 0.2
    direct_vector: float = 1


WEIGHTS = Weights()
