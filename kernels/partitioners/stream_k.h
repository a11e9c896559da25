// Data-parallel, split-K and Stream-K (Osama et al., 2023) as one partitioner.
//
// The first workers take one whole tile each. The other tiles form pools, and a pool's workers
// share its iterations evenly. Stream-K has one pool; split-K has one for each tile.
#pragma once
#include "partitioners/tile_order.h"

DEVICE u32 share_start(const Shares& shares, u32 worker) {
  return worker * shares.short_share.value + min(worker, shares.long_shares);
}

DEVICE u32 worker_of(const Shares& shares, u32 iteration) {
  const u32 in_long_shares = shares.long_shares * shares.long_share.value;
  if (iteration < in_long_shares) return iteration / shares.long_share;
  return shares.long_shares + (iteration - in_long_shares) / shares.short_share;
}

class StreamK {
 public:
  static constexpr bool kSearches = false;

  // A workgroup is one worker after another, so any size of grid does all the work.
  DEVICE explicit StreamK(const GemmArguments& arguments)
      : arguments_(arguments), next_worker_(cluster_id()) {}

  DEVICE bool next(Work& work) {
    const Shares& shares = arguments_.shares;
    const u32 iterations = shares.iterations.value;
    work = {.problem = &arguments_.problem, .rows_end = arguments_.problem.m, .contributors = 1};
    u32 tile;
    if (!left_ && next_worker_ >= shares.workers) return false;
    if (next_worker_ < shares.whole_tiles) {
      tile = gather_by_die(next_worker_, shares.whole_tiles, arguments_.order.dies);
      work.end = iterations;
      next_worker_ += cluster_count();
    } else {
      if (!left_) start_share();
      if (position_ == end_) position_ = start_;
      u32 pool = worker_, in_pool = position_;
      const u32 worker = peel(pool, shares.pool_workers);
      work.begin = peel(in_pool, shares.iterations);
      work.end = min(iterations, work.begin + min(left_, end_ - position_));
      const u32 tile_start = position_ - work.begin, first = worker_of(shares, tile_start);
      position_ += work.end - work.begin;
      left_ -= work.end - work.begin;
      work.rank = worker - first;
      work.contributors = worker_of(shares, tile_start + iterations - 1) - first + 1;
      // Each next partial belongs to a later worker or a later tile, so their sum is unique.
      tile = pool * shares.pool_tiles + in_pool;
      work.slot = worker_ - work.rank + tile;
      tile += shares.whole_tiles;
    }
    place_tile(work, tile, arguments_.order);
    return true;
  }

 private:
  DEVICE void start_share() {
    const Shares& shares = arguments_.shares;
    // Neighbours take the same share of different pools, since those need the same operands.
    u32 worker = gather_by_die(next_worker_ - shares.whole_tiles,
                               shares.workers - shares.whole_tiles, arguments_.order.dies);
    const u32 pool = peel(worker, shares.pools);
    worker_ = pool * shares.pool_workers.value + worker;
    u32 start = start_ = share_start(shares, worker);
    end_ = share_start(shares, worker + 1);
    left_ = end_ - start;
    // The end of a tile that a share starts with is done last. Most workers are then at the same
    // K at the same time, and find each other's loads in the cache.
    position_ = start;
    if (const u32 into_tile = peel(start, shares.iterations)) {
      position_ = min(position_ - into_tile + shares.iterations.value, end_);
    }
    next_worker_ += cluster_count();
  }

  const GemmArguments& arguments_;
  u32 next_worker_, worker_ = 0;
  u32 start_ = 0, end_ = 0, position_ = 0, left_ = 0;  // iterations of the current share
};
