// From the sums of 16 runs to the output. One pixel of every run goes through LDS at a time, and
// comes back as vectors of neighbouring columns.
#pragma once
#include "arch/matrix_core.h"
#include "epilogue/program.h"
#include "operands/halo.h"

using Band = matrix_core::Sums[kRun][2];

// The columns of a band.
struct Slice {
  u32 unit;       // which is the output's batch
  int col, cols;  // the first, and how many are inside
};

class BandWriter {
  static constexpr u32 kRows = matrix_core::kSize, kCols = 2 * matrix_core::kSize;
  static constexpr u32 kLanesPerRow = kCols / kVector, kVectors = kRows * kLanesPerRow / kWave;
  static constexpr int kBytes = Slots<kVectors>::kWaveBytes;

 public:
  // Lane r has the band's run r.
  DEVICE BandWriter(const Output& output, int staging, Run own, Slice slice)
      : output_(output),
        lane_(opaque(thread_id()) % u32(kWave)),
        staging_(staging + wave_id() * kBytes),
        patch_{.batch = slice.unit,
               .col = slice.col + lane_col(),
               .cols = min(slice.cols - lane_col(), kVector)} {
    UNROLL for (u32 v = 0; v < kVectors; ++v) {
      const u32 row = lane_row(v), pixels = from_lane(own.pixels, row);
      patch_.rows[v] = {from_lane(own.row.image, row), from_lane(own.row.pixel, row)};
      pixels_[v] = patch_.cols > 0 ? pixels : 0;
    }
  }

  DEVICE void write(const Band& band) { output_.plain ? write_plain(band) : write_any(band); }

 private:
  using Neighbours = Vec<float, matrix_core::kRun>;

  DEVICE u32 lane_row(u32 v) const { return lane_ / kLanesPerRow + v * (kWave / kLanesPerRow); }
  DEVICE int lane_col() const { return lane_ % kLanesPerRow * kVector; }

  // Chunks are swizzled against bank conflicts.
  template <u32 Size>
  DEVICE int offset(u32 row, u32 col) const {
    const u32 twist = Size == 2 ? row / 2 % 4 : (row * 2 + row % 2) % 8;
    return staging_ + row * kCols * Size + (col * Size ^ twist * kChunkBytes);
  }

  DEVICE void unload(const matrix_core::Sums (&sums)[2], auto put) const {
    using namespace matrix_core;
    UNROLL for (int j = 0; j < 2; ++j) {
      UNROLL for (int slot = 0; slot < kSlots; slot += matrix_core::kRun) {
        if (j * kSize + sum_col(0, slot) < kWaveN)
          put(sum_row(lane_, slot), j * kSize + sum_col(lane_, slot),
              ((const Neighbours*)&sums[j])[slot / matrix_core::kRun]);
      }
    }
  }

  // Rounded first, pixels take half the room, and so two can be on their way.
  DEVICE void write_plain(const Band& band) const {
    const Tensor& out = output_.tensors[0];
    UNROLL for (int p = 0; p < kRun; ++p) {
      const int half = p % 2 * kBytes / 2;
      unload(band[p], [&](u32 row, u32 col, Neighbours sums) {
        Floats floats = {};
        UNROLL for (int i = 0; i < matrix_core::kRun; ++i) floats[i] = sums[i];
        const auto rounded = round_to_16_bits(floats, kInput);
        lds_write(half + offset<2>(row, col), *(const Vec<u16, matrix_core::kRun>*)&rounded);
      });
      wave_barrier();
      UNROLL for (u32 v = 0; v < kVectors; ++v) {
        store_if(p < pixels_[v],
                 address_of(out, patch_.batch, patch_.rows[v], patch_.col) + p * out.row_stride,
                 lds_read<Chunk>(half + offset<2>(lane_row(v), lane_col())));
      }
    }
    wave_barrier();
  }

  DEVICE void write_any(const Band& band) {
    const auto stage = [&]<int P>() {
      unload(band[P], [&](u32 row, u32 col, auto sums) { lds_write(offset<4>(row, col), sums); });
    };
    stage.template operator()<0>();  // ahead of the loop, which can then use its registers
    ROLLED for (int p = 0;;) {
      lane_ = opaque(lane_) % u32(kWave);
      wave_barrier();
      Values<kVectors> values;
      UNROLL for (u32 v = 0; v < kVectors; ++v) {
        values.vector[v].lo = lds_read<Vec<float, 4>>(offset<4>(lane_row(v), lane_col()));
        values.vector[v].hi = lds_read<Vec<float, 4>>(offset<4>(lane_row(v), lane_col() + 4));
      }
      wave_barrier();
      run_program(output_.program, output_.tensors, patch_, patch_.cols > 0, staging_, lane_,
                  values);
      UNROLL for (u32 v = 0; v < kVectors; ++v) {
        if (p < pixels_[v])
          write_patch({patch_.batch, {patch_.rows[v]}, patch_.col, patch_.cols}, output_.tensors[0],
                      values.vector[v]);
        patch_.rows[v].pixel += p + 1 < pixels_[v];  // operands are read there, so it stays inside
      }
      reconverge();
      if (++p == kRun) break;
      with_constant<1, kRun>(p, stage);
    }
  }

  const Output& output_;
  u32 lane_;
  const int staging_;
  Patch<kVectors> patch_;
  int pixels_[kVectors];
};
