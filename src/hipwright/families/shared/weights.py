"""The cost model's constants: cycles, unless they are factors on a nominal rate.

They are a least-squares fit to timings of every solution of several hundred problems on an H200.
For AMD GPUs they are therefore a guess, which `hipwright tune` replaces by measurement.
"""

from typing import NamedTuple


class Weights(NamedTuple):
    start: float = 3740
    clustered: float = 857
    ramp: float = 0.771  # the first tile's loads overlap nothing
    softness: float = 3.24  # of the maximum of costs that run side by side
    memory: float = 0.917
    packing: float = 1.67

    # One iteration of the K loop.
    least_iteration: float = 174
    throttling: float = 0.0993  # with every unit multiplying, the clock drops
    cache_load: float = 0.621
    skew: float = 0.255  # Stream-K's workers share fewer loads
    latency: float = 1550
    gather: float = 1.15
    gather_misses: float = 0.366

    # The end of a tile.
    epilogue: float = 236
    windows: float = 935  # working out what a gathered tile's rows see
    slab: float = 467
    step: float = 1370  # of a program, for each slab

    # Summing partials.
    arrival: float = 1720
    member: float = 384
    partial_write: float = 0.0206  # for each byte
    partial_read: float = 0.017
    second_pass: float = 3140
    second_pass_term: float = 23.2
    second_pass_traffic: float = 1.43

    # Convolution of narrow groups.
    halo_chunk: float = 0.477
    halo_read: float = 0.709
    halo_weights: float = 0.163
    halo_tile: float = 1380
    direct_multiply: float = 0.0166
    direct_tap: float = 0.235
    direct_vector: float = 1.3


WEIGHTS = Weights()
