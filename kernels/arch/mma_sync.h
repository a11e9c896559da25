// Hopper's warp-wide matrix instruction, for 16-bit products too narrow for wgmma.
#pragma once
#include "config.h"

namespace matrix_core {

constexpr int kSize = 16, kSlots = 8, kRun = 2;
constexpr int kPieces = 2, kStepPieces = 4;

using Fragment = Vec<u32, 4>;
using Sums = Vec<float, kSlots>;

DEVICE int piece_row(u32 lane, int piece) { return lane / 4 + 8 * piece; }
DEVICE int piece_k(u32 lane, int) { return lane % 4; }
DEVICE int sum_row(u32 lane, int slot) { return lane / 4 + slot / 2 % 2 * 8; }
DEVICE int sum_col(u32 lane, int slot) { return slot / 4 * 8 + lane % 4 * 2 + slot % 2; }

// The instruction is 8 columns wide.
DEVICE Vec<float, 4> half_product(Fragment a, Vec<u32, 2> b, Vec<float, 4> sums) {
  float w = sums.x, x = sums.y, y = sums.z, z = sums.w;
  asm("mma.sync.aligned.m16n8k16.row.col." STRING(HW_INSTRUCTION) ".f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(w), "+f"(x), "+f"(y), "+f"(z)
      : "r"(a.x), "r"(a.z), "r"(a.y), "r"(a.w), "r"(b.x), "r"(b.y));
  return {w, x, y, z};
}

template <int Rows, int Cols, int UsedCols = kSize>
DEVICE void multiply(Sums (*sums)[Cols], const Fragment* a, const Fragment (&b)[Cols]) {
  UNROLL for (int i = 0; i < Rows; ++i) {
    UNROLL for (int j = 0; j < Cols; ++j) {
      sums[i][j].lo = half_product(a[i], b[j].lo, sums[i][j].lo);
      if (UsedCols > 8) sums[i][j].hi = half_product(a[i], b[j].hi, sums[i][j].hi);
    }
  }
}

}  // namespace matrix_core
