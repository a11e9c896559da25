// Two slabs of 16-bit elements in one warp's part of LDS, between its sums and rows in memory.
#pragma once
#include "arch/fragments.h"
#include "epilogue/slab.h"

// A matrix with the output's shape, from the corner of a warp's part of the tile.
struct Rows16 {
  Address corner;
  u32 stride;
};

template <class Tile>
struct NarrowSlab {
  using Shape = Slab<Tile>;
  static constexpr u32 kCols = Shape::kCols, kChunks = kCols / kVector;
  static constexpr int kFragments = kCols / 16;

  Shape slab;  // its row and column count from the corner

  DEVICE Chunk read(int fragment) const { return read_fragment(offset_of(fragment)); }
  DEVICE void write(int fragment, Chunk pairs) const { write_fragment(offset_of(fragment), pairs); }

  // Asynchronous, as one batch of copies.
  DEVICE void fetch(Rows16 from) const {
    each_vector(from, [](bool inside, Address at, int offset) {
      copy_to_lds<kChunkBytes>(offset, {inside, at});
    });
    end_copy_batch();
  }

  DEVICE void store_vectors(Rows16 to) const {
    each_vector(to, [](bool inside, Address at, int offset) {
      store_if(inside, at, lds_read<Chunk>(offset));
    });
  }

  DEVICE void store_elements(Rows16 to) const {
    Address at = address(to, 0, slab.lane);
    _Pragma("unroll 8") for (int r = 0; r < Shape::kRows; ++r, at += to.stride) {
      UNROLL for (u32 first = 0; first < kCols; first += kWave) {
        const int c = first + slab.lane;
        store_if(r < slab.rows && c < slab.cols, at + first * 2, lds_read<u16>(offset(r, c)));
      }
    }
  }

 private:
  DEVICE int offset(u32 r, u32 c) const {
    return slab.staging + r * kCols * 2 + (c * 2 ^ r / (8 / kChunks) % kChunks * kChunkBytes);
  }

  DEVICE int offset_of(int fragment) const {
    return offset(slab.lane % 16, fragment * 16 + slab.lane / 16 * 8);
  }

  DEVICE Address address(Rows16 rows, u32 r, u32 c) const {
    return rows.corner + (slab.col + c) * 2 + u64(slab.row + r) * rows.stride;
  }

  DEVICE void each_vector(Rows16 rows, auto move) const {
    UNROLL for (int v = 0; v < Shape::kVectors; ++v) {
      const int r = slab.lane_row(v), c = slab.lane_col();
      move(r < slab.rows && c < slab.cols, address(rows, r, c), offset(r, c));
    }
  }
};
