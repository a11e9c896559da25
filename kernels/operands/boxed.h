// A matrix that Hopper's copy engine loads, in boxes that the host described in tensor maps.
//
// The engine is slow to fill rows past the edge with zeros, and the epilogue drops those rows
// anyway. So along K a second map has boxes of just the last rows.
#pragma once
#include "arch/async_copy.h"
#include "operands/panel.h"

// `Sharers` workgroups need the same tile. Each loads a part of it, for all of them.
template <int Rows, bool AlongK, int Sharers>
class Boxed {
  static constexpr int kOwnRows = Rows / Sharers;
  static constexpr int kBoxRows = AlongK ? kOwnRows : kTileK;

 public:
  DEVICE explicit Boxed(const Panel& panel)
      : panel_(panel),
        own_(Sharers == 1 ? 0 : rank_in_cluster() * kOwnRows),
        own_rows_(rows_from(own_)),
        map_(panel.maps[own_rows_ != kOwnRows]) {
    if (own_rows_) prefetch(map_);
    if (own_rows_) prefetch(map_);
  }

  // That arrive in this workgroup's LDS for each tile.
  DEVICE int bytes() const {
    return (Sharers == 1 ? own_rows_ : rows_from(0) + rows_from(kOwnRows)) * kTileKBytes;
  }

  DEVICE void fetch(int tile, int to, PhaseBarrier done) const {
    UNROLL for (int box = 0; own_rows_ && box < kOwnRows / kBoxRows; ++box) {
      const int row = own_ + box * kBoxRows, source_row = panel_.first + row, k = tile * kTileK;
      copy_box<(Sharers > 1)>(to + row * kTileKBytes, map_, AlongK ? k : source_row,
                              AlongK ? source_row : k, panel_.batch, done);
    }
  }

 private:
  DEVICE int rows_from(int row) const {
    const int left = panel_.end - panel_.first - row, edge = panel_.matrix.edge_rows;
    return !AlongK ? kOwnRows : left <= 0 ? 0 : left <= edge ? edge : kOwnRows;
  }

  const Panel panel_;
  const int own_, own_rows_;
  const TensorMap& map_;
};
