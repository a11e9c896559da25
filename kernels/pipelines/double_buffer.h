// The K loop for compute-bound problems: two LDS buffers, two sets of fragments and one barrier
// for each tile. While tile i is multiplied, i + 1 is read, i + 2 written and i + 3 loaded.
#pragma once
#include "pipelines/feed.h"

template <class Feed>
DEVICE void compute(WaveTile& tile, const Feed& feed, int turns) {
  constexpr int kSteps = WaveTile::kSteps, kRows = WaveTile::kRows;
  typename Feed::Registers registers, second;
  WaveTile::Fragments fragments[2][kSteps];
  // An odd number of turns starts with one of zeros. A second way out of the loop would cost more.
  const int first = -(turns % 2);
  feed.load_early(registers, first);
  feed.load_early(second, first + 1);
  feed.write(0, registers);
  feed.load(registers, first + 2);
  feed.write(1, second);
  barrier();
  UNROLL for (int step = 0; step < kSteps; ++step) feed.read(fragments[0][step], 0, step);

  ROLLED for (int turn = first; turn < turns; turn += 2) {
    UNROLL for (int now = 0; now < 2; ++now) {
      barrier();
      // Each row of fragments is multiplied beside an even share of the moves.
      UNROLL for (int part = 0; part < kSteps * kRows; ++part) {
        const int step = part / kRows, row = part % kRows;
        const int written = Feed::kWrites * part / (kSteps * kRows);
        const int writing = Feed::kWrites * (part + 1) / (kSteps * kRows);
        feed.read(fragments[!now][step], !now, step, Feed::kReads * row / kRows,
                  Feed::kReads * (row + 1) / kRows);
        feed.write(now, registers, written, writing);
        feed.load(registers, turn + now + 3, Feed::loads_freed_by(written),
                  Feed::loads_freed_by(writing));
        scheduling_fence();
        tile.multiply<1>(fragments[now][step], row);
        scheduling_fence();
      }
    }
  }
}
