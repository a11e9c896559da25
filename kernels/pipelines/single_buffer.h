// K loops over one LDS buffer, under either scheduler.
#pragma once
#include "pipelines/feed.h"

enum class Scheduler { intrawave, interwave };
constexpr Scheduler kScheduler = Scheduler::HW_SCHEDULER;

// Multiplies the tile that is in LDS, and leaves the buffer free to be overwritten.
//
// Intrawave leaves it to the order of one wave's instructions to overlap reads and multiplies.
// Interwave makes a workgroup's waves multiply together at high priority, so that another
// workgroup on the same compute unit moves its data meanwhile.
template <class Feed>
DEVICE void multiply_buffer(WaveTile& tile, const Feed& feed) {
  barrier();
  UNROLL for (int step = 0; step < WaveTile::kSteps; ++step) {
    WaveTile::Fragments fragments;
    feed.read(fragments, 0, step);
    if (kScheduler == Scheduler::interwave) {
      scheduling_fence();
      barrier();
      set_wave_priority<1>();
      scheduling_fence();
    }
    tile.multiply(fragments);
    if (kScheduler == Scheduler::interwave) {
      scheduling_fence();
      set_wave_priority<0>();
    }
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
  UNROLL for (int i = 1; i < kDepth; ++i) feed.load(ring[i], i);
  ROLLED for (int turn = 0;;) {
    UNROLL for (int i = 0; i < kDepth; ++i) {
      feed.await(ring[i]);
      feed.write(0, ring[i]);
      feed.load(ring[i], turn + kDepth);
      scheduling_fence();
      multiply_buffer(tile, feed);
      if (++turn == turns) return;
    }
  }
}
