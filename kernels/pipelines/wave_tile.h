// One wave's part of the output tile on AMD's matrix cores.
#pragma once
#include "pipelines/wave_sums.h"

class WaveTile : public WaveSums<1> {
 public:
  static constexpr int kSteps = kTileKBytes / kChunkBytes / matrix_core::kStepChunks;

  // Only matrix instructions compute on accumulators, and the other registers cannot take them
  // all. So a tile that fills them is copied out and finished a part at a time.
  static constexpr bool kFillsAccumulators = kWaveM * kWaveN / kWave == matrix_core::kAccumulators;
  static constexpr int kParts = kFillsAccumulators ? 4 : 1;
  using Part = WaveSums<kParts>;

  struct Fragments {
    matrix_core::Fragment a[kRows], b[kCols];
  };

  DEVICE explicit WaveTile(u32 wave)
      : WaveSums{int(wave), int(wave / kWavesAcross * kWaveM), int(wave % kWavesAcross * kWaveN)} {}

  template <int Rows = kRows>
  DEVICE void multiply(const Fragments& fragments, int first_row = 0) {
    matrix_core::multiply<Rows>(sums + first_row, fragments.a + first_row, fragments.b);
  }

  // Left alone, the compiler would shuffle sums between the two register files inside the K loop.
  DEVICE void hold() {
    if constexpr (kFillsAccumulators) {
      UNROLL for (int c = 0; c < kRows * kCols; ++c) pin_accumulator(sums[c / kCols][c % kCols]);
    }
  }

  DEVICE Part copy_of_part(int index) {
    Part part{wave * kParts + index, row + index * Part::kRows * kSize, col};
    hold();
    with_constant<0, kParts>(index, [&]<int P>() {
      UNROLL for (int c = 0; c < Part::kChunks; ++c) {
        auto copy = chunk(P * Part::kChunks + c);
        pin(copy);
        part.set_chunk(c, copy);
      }
    });
    return part;
  }

 private:
  static constexpr u32 kWavesAcross = kTileN / kWaveN;
};
