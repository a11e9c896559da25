// A matrix with one contiguous axis, which the host has padded to whole chunks.
//
// Rows past the edge are clamped, not masked: the epilogue drops what they produce. So only the
// last tile of K needs a test.
#pragma once
#include "operands/tile_share.h"
#include "partitioners/work.h"

// The rows of A, or the columns of B, that a tile covers.
struct Panel {
  const Matrix& matrix;
  const TensorMap* maps;
  int batch, first, end, k;
};

DEVICE Panel panel_of_a(const Work& work) {
  const Problem& problem = *work.problem;
  const int batch = problem.a.batch_stride ? work.batch : 0;
  return {problem.a, problem.a_maps, batch, work.row, work.rows_end, problem.k};
}

DEVICE Panel panel_of_b(const Work& work) {
  const Problem& problem = *work.problem;
  const int batch = problem.b.batch_stride ? work.batch : 0;
  return {problem.b, problem.b_maps, batch, work.col, problem.n, problem.k};
}

template <class ThreadShare>
class Strided {
 public:
  using Share = ThreadShare;

  DEVICE Strided(const Panel& panel, Share share) : share_(share), k_(panel.k) {
    constexpr int kWholeChunks = ~(kChunkElements - 1);
    const u32 stride = panel.matrix.stride;
    const u32 row_stride = Share::kAlongK ? stride : kElementBytes;
    const u32 k_stride = Share::kAlongK ? kElementBytes : stride;
    const int last_row = (panel.end - panel.first - 1) & (Share::kAlongK ? ~0 : kWholeChunks);
    const int last_k = (panel.k - 1) & (Share::kAlongK ? kWholeChunks : ~0);
    base_ = panel.matrix.data + panel.batch * panel.matrix.batch_stride;
    base_ += u64(u32(panel.first)) * row_stride;
    tile_stride_ = kTileK * k_stride;
    UNROLL for (int i = 0; i < Share::kPieces; ++i) {
      offsets_[i] = min(share.row(i), last_row) * row_stride + min(share.k(i), last_k) * k_stride;
    }
  }

  // Where each piece of a tile is. Without `Edge` the tile must be whole, or the only one.
  template <bool Edge>
  DEVICE auto pieces(int tile) const {
    const Address start = base_ + u64(u32(tile)) * tile_stride_;
    return [=, this](int i) {
      // Widened outside the loop, an offset would cost a 64-bit add for every load.
      if (!Edge) pin(offsets_[i]);
      return Guarded{!Edge || int(share_.k(i)) < k_ - tile * kTileK, start + offsets_[i]};
    };
  }

 private:
  Share share_;
  int k_;
  Address base_;
  u32 tile_stride_;
  mutable u32 offsets_[Share::kPieces];
};
