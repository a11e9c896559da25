// K loops over one LDS buffer, under either scheduler.
#pragma once
#include "pipelines/feed.h"

enum class Scheduler { intrawave, interwave };
constexpr Scheduler kScheduler = Scheduler::HW_SCHEDULER;

// Leaves it to the order of one wave's instructions to overlap reads and multiplies.
//
// Rows of fragments are awaited together, where the compiler would wait for each read. gfx11's
// fragments are twice the size, so they come in two batches that share registers.
template <class Feed>
DEVICE void multiply_intrawave(WaveTile& tile, const Feed& feed, int step) {
  constexpr bool kHalves = matrix_core::kFragmentChunks > 1 && WaveTile::kRows % 2 == 0;
  constexpr int kBatch = WaveTile::kRows / (1 + kHalves), kCols = WaveTile::kCols;
  WaveTile::Fragments fragments;
  UNROLL for (int row = 0; row < WaveTile::kRows; row += kBatch) {
    feed.read(fragments, 0, step, row ? kCols + row : 0, kCols + row + kBatch);
    scheduling_fence();
    pin(fragments.a[row + kBatch - 1]);
    scheduling_fence();
    tile.multiply<kBatch>(fragments, row);
    if (kHalves) scheduling_fence();
  }
}

// Makes a workgroup's waves multiply together at high priority, so that another workgroup on the
// same compute unit moves its data meanwhile.
template <class Feed>
DEVICE void multiply_interwave(WaveTile& tile, const Feed& feed, int step) {
  WaveTile::Fragments fragments;
  feed.read(fragments, 0, step);
  scheduling_fence();
  barrier();
  set_wave_priority<1>();
  scheduling_fence();
  tile.multiply(fragments);
  scheduling_fence();
  set_wave_priority<0>();
}

// Multiplies the tile that is in LDS, and leaves the buffer free to be overwritten.
template <class Feed>
DEVICE void multiply_buffer(WaveTile& tile, const Feed& feed) {
  barrier();
  UNROLL for (int step = 0; step < WaveTile::kSteps; ++step) {
    if constexpr (kScheduler == Scheduler::interwave)
      multiply_interwave(tile, feed, step);
    else
      multiply_intrawave(tile, feed, step);
  }
  if (kScheduler == Scheduler::intrawave) barrier();
}

// Loads the next tile while it multiplies this one.
template <class Feed>
DEVICE void v1(WaveTile& tile, const Feed& feed, int turns) {
  typename Feed::Registers registers;
  feed.load_early(registers, 0);
  feed.write(0, registers);
  ROLLED for (int turn = 0; turn < turns; ++turn) {
    feed.load(registers, turn + 1);
    scheduling_fence();
    multiply_buffer(tile, feed);
    feed.write(0, registers);
  }
}

// Keeps a ring of HW_STAGES tiles in flight, and refills each as soon as it is written.
template <class Feed>
DEVICE void v2(WaveTile& tile, const Feed& feed, int turns) {
  constexpr int kDepth = HW_STAGES;
  typename Feed::Registers ring[kDepth];
  feed.load_early(ring[0], 0);
  UNROLL for (int i = 1; i < kDepth; ++i) {
    scheduling_fence();
    feed.load(ring[i], i);
  }
  // One way out: with more, the compiler loses count of the loads and waits for all of them.
  ROLLED for (u32 at = feed.k_byte_of(0), end = feed.k_byte_of(turns);;) {
    UNROLL for (int i = 0; i < kDepth; ++i) {
      feed.await(ring[i]);
      const auto exchange = feed.exchange(0, ring[i], at + kDepth * kTileKBytes);
      UNROLL for (int write = 0; write < Feed::kWrites; ++write) {
        exchange(write, write + 1);
        scheduling_fence();
      }
      if (i > 0 && at == end) continue;
      multiply_buffer(tile, feed);
      at += kTileKBytes;
    }
    if (at == end) return;
  }
}
