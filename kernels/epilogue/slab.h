// 16 rows of a wave's sums, staged in LDS in fp32.
#pragma once
#include "epilogue/patch.h"

template <class Tile>
struct Slab {
  static constexpr int kRows = 16, kCols = Tile::kSlabCols;
  static constexpr int kVectors = kRows * kCols / kVector / kWave;  // that each lane gets
  static constexpr int kBytes = kRows * kCols * sizeof(float);
  static constexpr u32 kLanesPerRow = kCols / kVector;

  int staging;  // this wave's part of LDS
  u32 lane;
  int row, col;    // in the output
  int rows, cols;  // how many are inside it; either may be more than the slab has

  DEVICE int lane_row(int v) const { return lane / kLanesPerRow + v * (kWave / kLanesPerRow); }
  DEVICE int lane_col() const { return lane % kLanesPerRow * kVector; }
  DEVICE bool lane_inside() const { return lane_row(0) < rows && lane_col() < cols; }

  // Chunks are swizzled, so that neither side has bank conflicts.
  DEVICE int offset(u32 r, u32 c) const {
    const u32 twist = kCols == 64     ? r % 4 * 2 + c / 32
                      : kVectors == 2 ? r * 2 + r % 2
                                      : r / (32 / kCols);
    return staging + r * kCols * 4 + (c * 4 ^ twist % min(kCols / 4, 8) * kChunkBytes);
  }

  DEVICE void fill(const Tile& tile, int index) const {
    tile.unload(index, lane, [&](int r, int c, auto sums) { lds_write(offset(r, c), sums); });
  }

  DEVICE Values<kVectors> read() const {
    Values<kVectors> values;
    wave_barrier();
    UNROLL for (int v = 0; v < kVectors; ++v) {
      values.vector[v].lo = lds_read<Vec<float, 4>>(offset(lane_row(v), lane_col()));
      values.vector[v].hi = lds_read<Vec<float, 4>>(offset(lane_row(v), lane_col() + 4));
    }
    wave_barrier();
    return values;
  }

  DEVICE void write(const Values<kVectors>& values) const {
    UNROLL for (int v = 0; v < kVectors; ++v) {
      lds_write<Vec<float, 4>>(offset(lane_row(v), lane_col()), values.vector[v].lo);
      lds_write<Vec<float, 4>>(offset(lane_row(v), lane_col() + 4), values.vector[v].hi);
    }
    wave_barrier();
  }
};
