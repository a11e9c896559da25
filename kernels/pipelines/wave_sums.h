// Sums that a wave holds on AMD's matrix cores, as the epilogue takes them.
#pragma once
#include "arch/matrix_core.h"

// `Parts` of these make one wave's tile.
template <int Parts>
struct WaveSums {
  static constexpr int kSize = matrix_core::kSize;
  static constexpr int kRows = kWaveM / Parts / kSize, kCols = kWaveN / kSize;  // in fragments
  static constexpr int kWaves = kThreads / kWave * Parts;  // each part is reduced as a wave is

  // The epilogue takes the sums in slabs of 16 rows, in which each lane gets one vector.
  static constexpr int kSlabCols = kWave * 8 / 16;
  static constexpr int kSlabsPerRow = kWaveN / kSlabCols, kSlabs = kRows * kSlabsPerRow;
  static constexpr int kSlabRowStep = kSize;
  static constexpr int kChunks = kRows * kCols * matrix_core::kSlots / 4, kPartialsInFlight = 1;
  static constexpr int kStagingStart = 0;  // over the operands' tiles, which are done with by then

  int wave, row, col;
  matrix_core::Sums sums[kRows][kCols] = {};

  DEVICE int wave_in_workgroup() const { return u32(wave) / Parts; }
  DEVICE Vec<float, 4> chunk(int index) const { return ((const Vec<float, 4>*)sums)[index]; }
  DEVICE void set_chunk(int index, Vec<float, 4> value) { ((Vec<float, 4>*)sums)[index] = value; }

  // Calls put(row, col, sums) for each run of neighbouring sums that this lane holds of one slab.
  template <class Put>
  DEVICE void unload(int slab, int lane, Put put) const {
    constexpr int kFragments = kSlabCols / kSize;
    with_constant<0, kSlabs>(slab, [&]<int S>() {
      UNROLL for (int j = 0; j < kFragments; ++j) {
        const auto& fragment = sums[S / kSlabsPerRow][S % kSlabsPerRow * kFragments + j];
        UNROLL for (int slot = 0; slot < matrix_core::kSlots; slot += matrix_core::kRun) {
          put(matrix_core::sum_row(lane, slot), j * kSize + matrix_core::sum_col(lane, slot),
              ((const Vec<float, matrix_core::kRun>*)&fragment)[slot / matrix_core::kRun]);
        }
      }
    });
  }
};
