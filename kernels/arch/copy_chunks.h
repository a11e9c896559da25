// Copies evenly spaced chunks to LDS, with several under way at a time.
#pragma once
#include "arch/arch.h"

// Chunk i is zeros unless `inside(i)`.
DEVICE void copy_chunks_to_lds(u32 count, int to, int to_step, Address from, i64 from_step,
                               auto inside) {
#ifdef __NVPTX__
  _Pragma("unroll 4") for (u32 i = 0; i < count; ++i, from += from_step) {
    copy_to_lds<kChunkBytes>(to + i * to_step, Guarded{inside(i), from});
  }
#else
  // These go through registers, and the compiler would wait for each before it starts the next.
  constexpr u32 kAtOnce = 4;
  ROLLED for (u32 first = 0; first < count; first += kAtOnce) {
    Chunk chunks[kAtOnce];
    UNROLL for (u32 i = 0; i < kAtOnce; ++i, from += from_step) {
      chunks[i] = load<Chunk>(Guarded{first + i < count && inside(first + i), from});
    }
    scheduling_fence();
    // Those past the end go first, to where the last one will overwrite them.
    UNROLL for (int i = kAtOnce - 1; i >= 0; --i) {
      lds_write(to + min(first + i, count - 1) * to_step, chunks[i]);
    }
  }
#endif
}
