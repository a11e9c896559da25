// A warp's part of the output tile on Hopper, and how 16-bit matrices of that shape move between
// memory and the order of its sums: slab by slab, through two buffers in LDS.
#pragma once
#include "arch/fragments.h"
#include "epilogue/slab.h"
#include "partitioners/work.h"

// From the footprint's corner.
struct Lines {
  Address corner;
  u32 stride;
};

template <class Tile>
struct Footprint {
  using Shape = Slab<Tile>;
  static constexpr int kCols = Shape::kCols, kChunks = kCols / kVector;

  static constexpr int kBufferBytes = Shape::kBytes / 2, kBuffers = 2;

  u32 lane;
  int staging, batch, row, col;
  int rows, cols;  // how many are inside the output

  DEVICE Footprint(const Tile& tile, const Work& work)
      : lane(opaque(thread_id()) % u32(kWave)),
        staging(Tile::kStagingStart + tile.wave_in_workgroup() * Shape::kBytes),
        batch(work.batch),
        row(work.row + tile.row),
        col(work.col),
        rows(work.rows_end - row),
        cols(min(work.problem->n - col, kWaveN)) {}

  // What is derived from the copy is not worked out early, to be kept in registers or spilled.
  DEVICE Footprint afresh() const {
    Footprint copy = *this;
    copy.lane = opaque(thread_id()) % u32(kWave);
    copy.rows = opaque(rows);
    copy.cols = opaque(cols);
    return copy;
  }

  DEVICE static constexpr int first_row(int slab) {
    return slab / Tile::kSlabsPerRow * Tile::kSlabRowStep;
  }
  DEVICE static constexpr int first_col(int slab) { return slab % Tile::kSlabsPerRow * kCols; }
  DEVICE static constexpr int fragments(int slab) {
    return kWaveN - first_col(slab) < kCols ? kWaveN % kCols / 16 : kCols / 16;
  }

  DEVICE Lines lines_of(const Tensor& tensor) const {
    return {address_of(tensor, batch, {0, u32(row)}, col), u32(tensor.row_stride)};
  }

  DEVICE Chunk read(int slab, int fragment) const { return read_fragment(place(slab, fragment)); }
  DEVICE void write(int slab, int fragment, Chunk pairs) const {
    write_fragment(place(slab, fragment), pairs);
  }

  // Asynchronous, as one batch of copies. Past the last slab, the batch is empty.
  DEVICE void fetch(int slab, Lines from) const {
    if (slab < Tile::kSlabs) {
      each_vector(slab, from, [](bool inside, Address at, int offset) {
        copy_to_lds<kChunkBytes>(offset, {inside, at});
      });
    }
    end_copy_batch();
  }

  DEVICE void store_vectors(int slab, Lines to) const {
    each_vector(slab, to, [](bool inside, Address at, int offset) {
      store_if(inside, at, lds_read<Chunk>(offset));
    });
  }

  DEVICE void store_elements(int slab, Lines to) const {
    Address at = to.corner + u64(first_row(slab)) * to.stride + (first_col(slab) + lane) * 2;
    _Pragma("unroll 4") for (int r = 0; r < Shape::kRows; ++r, at += to.stride) {
      UNROLL for (int first = 0; first < fragments(slab) * 16; first += kWave) {
        store_if(r < rows - first_row(slab) && int(lane) < cols - first_col(slab) - first,
                 at + first * 2, lds_read<u16>(offset(slab, r, first + lane)));
      }
    }
  }

 private:
  DEVICE int offset(int slab, u32 r, u32 c) const {
    const u32 twisted = c * 2 ^ r / (8 / kChunks) % kChunks * kChunkBytes;
    return staging + r * kCols * 2 + twisted + slab % kBuffers * kBufferBytes;
  }

  DEVICE int place(int slab, int fragment) const {
    return offset(slab, lane % 16, fragment * 16 + lane / 16 * 8);
  }

  DEVICE void each_vector(int slab, Lines matrix, auto move) const {
    const int c = lane % kChunks * kVector;
    UNROLL for (int v = 0; v < Shape::kVectors; ++v) {
      const int r = lane / kChunks + v * (kWave / kChunks);
      const Address at = matrix.corner + c * 2 + u64(u32(first_row(slab) + r)) * matrix.stride;
      move(r < rows - first_row(slab) && c < cols - first_col(slab), at + first_col(slab) * 2,
           offset(slab, r, c));
    }
  }
};
