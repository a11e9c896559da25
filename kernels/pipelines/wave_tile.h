// One wave's part of the output tile on AMD's matrix cores.
#pragma once
#include "arch/matrix_core.h"

class WaveTile {
 public:
  static constexpr int kSize = matrix_core::kSize;
  static constexpr int kRows = kWaveM / kSize, kCols = kWaveN / kSize;  // in fragments
  static constexpr int kWaves = kThreads / kWave;
  static constexpr int kSteps = kTileKBytes / kChunkBytes / matrix_core::kStepChunks;

  // The epilogue takes the sums in slabs of 16 rows, in which each lane gets one vector.
  static constexpr int kSlabCols = kWave * 8 / 16;
  static constexpr int kSlabsPerRow = kWaveN / kSlabCols, kSlabs = kRows * kSlabsPerRow;
  static constexpr int kSlabRowStep = kSize;
  static constexpr int kChunks = kRows * kCols * matrix_core::kSlots / 4, kPartialsInFlight = 1;
  static constexpr int kStagingStart = 0;  // over the operands' tiles, which are done with by then

  struct Fragments {
    matrix_core::Fragment a[kRows], b[kCols];
  };

  const int wave = wave_id();
  const int row = u32(wave) / (kTileN / kWaveN) * kWaveM,
            col = u32(wave) % (kTileN / kWaveN) * kWaveN;

  DEVICE int wave_in_workgroup() const { return wave; }
  DEVICE Vec<float, 4> chunk(int index) const { return ((const Vec<float, 4>*)sums_)[index]; }
  DEVICE void set_chunk(int index, Vec<float, 4> sums) { ((Vec<float, 4>*)sums_)[index] = sums; }

  template <int Rows = kRows>
  DEVICE void multiply(const Fragments& fragments, int first_row = 0) {
    matrix_core::multiply<Rows>(sums_ + first_row, fragments.a + first_row, fragments.b);
  }

  // Calls put(row, col, sums) for each run of neighbouring sums that this lane holds of one slab.
  template <class Put>
  DEVICE void unload(int slab, int lane, Put put) const {
    constexpr int kFragments = kSlabCols / kSize;
    with_constant<0, kSlabs>(slab, [&]<int S>() {
      UNROLL for (int j = 0; j < kFragments; ++j) {
        const auto& sums = sums_[S / kSlabsPerRow][S % kSlabsPerRow * kFragments + j];
        UNROLL for (int slot = 0; slot < matrix_core::kSlots; slot += matrix_core::kRun) {
          put(matrix_core::sum_row(lane, slot), j * kSize + matrix_core::sum_col(lane, slot),
              ((const Vec<float, matrix_core::kRun>*)&sums)[slot / matrix_core::kRun]);
        }
      }
    });
  }

 private:
  matrix_core::Sums sums_[kRows][kCols] = {};
};
