// A matrix that Hopper's copy engine loads, in boxes that the host described in a tensor map.
#pragma once
#include "arch/async_copy.h"
#include "operands/strided.h"

// `Sharers` workgroups need the same tile. Each loads a part of it, for all of them.
template <int Rows, bool AlongK, int Sharers>
class Boxed {
  static constexpr int kOwnRows = Rows / Sharers;
  static constexpr int kBoxRows = AlongK ? kOwnRows : kTileK;

 public:
  DEVICE Boxed(const Panel& panel, bool listed) : panel_(panel) {
    if (listed) refresh(panel.map);
  }

  DEVICE void fetch(int tile, int to, PhaseBarrier done) const {
    const int own = Sharers == 1 ? 0 : rank_in_cluster() * kOwnRows, k = tile * kTileK;
    UNROLL for (int box = 0; box < kOwnRows / kBoxRows; ++box) {
      const int row = own + box * kBoxRows, source_row = panel_.first + row;
      copy_box<(Sharers > 1)>(to + row * kTileKBytes, panel_.map, AlongK ? k : source_row,
                              AlongK ? source_row : k, panel_.batch, done);
    }
  }

 private:
  const Panel panel_;
};
