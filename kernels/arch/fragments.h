// Hopper's instructions for working on a matrix instruction's sums in their registers.
#pragma once
#include "arch/arch.h"

// 16 by 16 elements of 16 bits, which the warp holds as pairs in the order of its sums. A lane
// gives the offset in LDS of row lane % 16, at column lane / 16 * 8.
DEVICE Chunk read_fragment(int offset) {
  Chunk pairs;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs.x), "=r"(pairs.y), "=r"(pairs.z), "=r"(pairs.w)
               : "r"(lds_address(offset))
               : "memory");
  return pairs;
}

DEVICE void write_fragment(int offset, Chunk pairs) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(lds_address(offset)),
      "r"(pairs.x), "r"(pairs.y), "r"(pairs.z), "r"(pairs.w)
      : "memory");
}

// Of 2 or 4 bytes. A branch would end in a move, which waits for the load.
DEVICE u32 load_bytes(Address from, int bytes) {
  u32 raw;
  asm volatile(
      "{ .reg .pred two; setp.eq.u32 two, %2, 2;\n"
      "  @two ld.global.u16 %0, [%1];\n @!two ld.global.u32 %0, [%1]; }"
      : "=&r"(raw)
      : "l"(from), "r"(bytes));
  return raw;
}

// These pass a NaN on.
DEVICE float larger(float a, float b) { return __nvvm_fmax_nan_f(a, b); }
DEVICE float smaller(float a, float b) { return __nvvm_fmin_nan_f(a, b); }

DEVICE void end_copy_batch() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int Unfinished>
DEVICE void await_copy_batches() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Unfinished) : "memory");
}
