// On Hopper, a spare warp walks a partitioner that searches tables, and hands its work on in LDS.
//
// The search is a chain of loads, and making a listed problem's maps current waits for every copy
// in flight. Neither then holds up the warps that load and multiply.
#pragma once
#include "partitioners/work.h"
#include "pipelines/ring.h"

template <int Start>
class Scouted {
  static constexpr int kAhead = 4, kWorkBytes = 64, kWords = sizeof(Work) / 4;
  static_assert(sizeof(Work) <= kWorkBytes);
  using Queue = Ring<kAhead, kWorkBytes, Start, Start + kAhead * kWorkBytes>;
  static_assert(Queue::kBarriersEnd <= HW_LDS_BYTES);

 public:
  DEVICE static void set_up(int following_waves) { Queue::set_up(1, following_waves); }

  DEVICE void lead(auto partitioner) {
    for (bool more = true; more; queue_.advance()) {
      Work work{};
      more = partitioner.next(work);
      if (work.listed) refresh_maps(*work.problem);
      queue_.emptied().await(queue_.phase ^ 1);
      if (lane_id() == 0) lds_write(queue_.start(), work);
      queue_.filled().arrive(lane_id());
    }
  }

  DEVICE bool next(Work& work) {
    queue_.filled().await(queue_.phase);
    // Through a shuffle, the compiler knows that all lanes have the same.
    const u32 own = lds_read<u32>(queue_.start() + lane_id() % kWords * 4);
    u32 words[kWords];
    UNROLL for (int i = 0; i < kWords; ++i) words[i] = from_lane(own, i);
    work = __builtin_bit_cast(Work, words);
    queue_.emptied().arrive(lane_id());
    queue_.advance();
    return work.problem;
  }

 private:
  DEVICE static void refresh_maps(const Problem& problem) {
    UNROLL for (int i = 0; i < 2; ++i) refresh(problem.a_maps[i]), refresh(problem.b_maps[i]);
  }

  Queue queue_;
};
