// Hopper's warp-wide matrix instruction, for 16-bit products too narrow for wgmma.
#pragma once
#include "config.h"

namespace matrix_core {

constexpr int kSize = 16, kSlots = 8, kRun = 2;

using Fragment = Vec<u32, 4>;
using Sums = Vec<float, kSlots>;

// How to gather a fragment of A, or of `Rows` rows of B, from pieces of LDS.
template <int PieceBytes, bool OfA, int Rows = kSize>
struct Gather {
  static constexpr bool kChunks = PieceBytes == kChunkBytes;
  static constexpr int kPieces = kChunks ? 1 : 2, kStepPieces = 32 / PieceBytes;

  DEVICE static u32 row(u32 lane, int piece) {
    return !kChunks ? lane / 4 + 8 * piece : OfA ? lane % 16 : lane % 8 + lane / 16 * 8;
  }
  DEVICE static u32 k(u32 lane, int) {
    return !kChunks ? lane % 4 : OfA ? lane / 16 : lane / 8 % 2;
  }

  DEVICE static Fragment read(auto offset_of_piece) {
    u32 w, x, y = 0, z = 0;
    if constexpr (!kChunks) {
      const Fragment both =
          __builtin_shufflevector(lds_read<Vec<u32, 2>>(offset_of_piece(0)),
                                  lds_read<Vec<u32, 2>>(offset_of_piece(1)), 0, 1, 2, 3);
      return OfA ? both.xzyw : both;
    } else if constexpr (Rows <= 8) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                   : "=r"(w), "=r"(x)
                   : "r"(lds_address(offset_of_piece(0))));
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(w), "=r"(x), "=r"(y), "=r"(z)
                   : "r"(lds_address(offset_of_piece(0))));
    }
    return {w, x, y, z};
  }
};

DEVICE int sum_row(u32 lane, int slot) { return lane / 4 + slot / 2 % 2 * 8; }
DEVICE int sum_col(u32 lane, int slot) { return slot / 4 * 8 + lane % 4 * 2 + slot % 2; }

// The instruction is 8 columns wide.
DEVICE Vec<float, 4> half_product(Fragment a, Vec<u32, 2> b, Vec<float, 4> sums) {
  float w = sums.x, x = sums.y, y = sums.z, z = sums.w;
  asm("mma.sync.aligned.m16n8k16.row.col." STRING(HW_INSTRUCTION) ".f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(w), "+f"(x), "+f"(y), "+f"(z)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return {w, x, y, z};
}

// Up to 8 `UsedCols` are taken to repeat across the fragment.
template <int Rows, int Cols, int UsedCols = Cols * kSize>
DEVICE void multiply(Sums (*sums)[Cols], const Fragment* a, const Fragment (&b)[Cols]) {
  UNROLL for (int i = 0; i < Rows; ++i) {
    UNROLL for (int j = 0; j < Cols; ++j) {
      sums[i][j].lo = half_product(a[i], b[j].lo, sums[i][j].lo);
      if (UsedCols <= 8) sums[i][j].hi = sums[i][j].lo;
      if (UsedCols > j * kSize + 8) sums[i][j].hi = half_product(a[i], b[j].hi, sums[i][j].hi);
    }
  }
}

}  // namespace matrix_core
