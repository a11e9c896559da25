// The K loop for compute-bound problems: two LDS buffers, two sets of fragments and one barrier
// for each tile. While tile i is multiplied, i + 1 is read, i + 2 written and i + 3 loaded.
#pragma once
#include "pipelines/feed.h"

template <class Feed>
DEVICE void compute(WaveTile& tile, const Feed& feed, int turns) {
  constexpr int kSteps = WaveTile::kSteps, kRows = WaveTile::kRows, kParts = kSteps * kRows;
  // Rounded up, so that the barrier seldom waits for the last write.
  const auto writes_before = [](int part) { return (Feed::kWrites * part + kParts - 1) / kParts; };
  static_assert(2 * Feed::kBufferBytes <= HW_LDS_BYTES);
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
      scheduling_fence();
      const auto exchange = feed.exchange(now, registers, feed.k_byte_of(turn + now + 3));
      // Each row of fragments is multiplied beside an even share of the moves.
      UNROLL for (int part = 0; part < kParts; ++part) {
        const int step = part / kRows, row = part % kRows;
        feed.read(fragments[!now][step], !now, step, Feed::kReads * row / kRows,
                  Feed::kReads * (row + 1) / kRows);
        exchange(writes_before(part), writes_before(part + 1));
        tile.multiply<1>(fragments[now][step], row);
        interleave_with_multiplies<WaveTile::kCols * matrix_core::kRepeats>();
        scheduling_fence();
      }
    }
  }
}
