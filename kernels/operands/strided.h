// A matrix with one contiguous axis, which the host has padded to whole chunks.
//
// Rows past the edge are clamped, not masked: the epilogue drops what they produce. So only the
// last tile of K needs a test.
#pragma once
#include "operands/panel.h"
#include "operands/tile_share.h"

template <class ThreadShare>
class Strided {
 public:
  using Share = ThreadShare;

  DEVICE Strided(const Panel& panel, Share share)
      : share_(share),
        k_(panel.k),
        row_stride_(Share::kAlongK ? panel.matrix.stride : kElementBytes),
        k_stride_(Share::kAlongK ? kElementBytes : panel.matrix.stride),
        base_(panel.batch_start() + u64(u32(panel.first)) * row_stride_),
        rows_(base_, ~0u) {
    constexpr int kWholeChunks = ~(kChunkElements - 1);
    const int last_row = (panel.end - panel.first - 1) & (Share::kAlongK ? ~0 : kWholeChunks);
    const int last_k = (panel.k - 1) & (Share::kAlongK ? kWholeChunks : ~0);
    UNROLL for (int i = 0; i < Share::kPieces; ++i) {
      offsets_[i] = min(share.row(i), last_row) * row_stride_ + min(share.k(i), last_k) * k_stride_;
    }
  }

  // Gives a function that loads one piece of the tile that starts this far along K.
  // Without `Edge` the tile must be whole, or the only one.
  template <bool Edge>
  DEVICE auto loader(u32 k_byte) const {
    const Address start = base_ + u64(k_byte) * (k_stride_ / kElementBytes);
    const int ks_left = k_ - k_byte / kElementBytes;
    return [=, this](int i) {
      // Along K, the host keeps a panel's rows within 4 GiB. Across K, only each tile is.
      if (!Edge && Share::kAlongK) return rows_.load(offsets_[i], k_byte);
      // Widened outside the loop, an offset would cost a 64-bit add for every load.
      if (!Edge) pin(offsets_[i]);
      return load<Chunk>(Guarded{!Edge || int(share_.k(i)) < ks_left, start + offsets_[i]});
    };
  }

 private:
  Share share_;
  int k_;
  u32 row_stride_, k_stride_;
  Address base_;
  Buffer rows_;
  mutable u32 offsets_[Share::kPieces];
};
