// A place in a ring of slots in LDS, each with one barrier for being filled and one for emptied.
#pragma once
#include "arch/async_copy.h"

template <int Slots, int SlotBytes, int FirstSlot, int FirstBarrier>
struct Ring {
  static constexpr int kBarriersEnd = FirstBarrier + 2 * Slots * PhaseBarrier::kBytes;

  int slot = 0;
  u32 phase = 0;

  DEVICE static void set_up(int fillers, int emptiers) {
    if (thread_id() >= Slots) return;
    const Ring ring{.slot = thread_id()};
    ring.filled().expect_arrivals(fillers);
    ring.emptied().expect_arrivals(emptiers);
    publish_barriers();
  }

  DEVICE int start() const { return FirstSlot + slot * SlotBytes; }
  DEVICE PhaseBarrier filled() const { return barrier_at(slot); }
  DEVICE PhaseBarrier emptied() const { return barrier_at(Slots + slot); }

  DEVICE void advance() {
    phase ^= slot == Slots - 1;
    slot = slot == Slots - 1 ? 0 : slot + 1;
  }

  DEVICE void skip(u32 slots) {
    phase ^= (slot + slots) / Slots % 2;
    slot = (slot + slots) % Slots;
  }

 private:
  DEVICE static PhaseBarrier barrier_at(int index) {
    return {lds_address(FirstBarrier + index * PhaseBarrier::kBytes)};
  }
};
