// Deals out the tiles of many problems, each tile in `splits` slices of K.
#pragma once
#include "partitioners/work.h"

class Groups {
 public:
  static constexpr bool kSearches = true;

  DEVICE explicit Groups(const GroupedArguments& arguments) : arguments_(arguments) {
    constexpr int kSpansPerLine = 128 / sizeof(Span);
    if (const int first = thread_id() * kSpansPerLine; first <= arguments.groups)
      prefetch(arguments.spans + first * sizeof(Span));
  }

  DEVICE bool next(Work& work) {
    const Span* spans = constant_table<Span>(arguments_.spans);
    // Tiles get shorter along the list, so every other round is dealt backwards.
    const u32 worker =
        round_ * cluster_count() + (round_ % 2 ? cluster_count() - 1 - cluster_id() : cluster_id());
    u32 tile = worker;
    const u32 slice = peel(tile, arguments_.splits);
    if (tile >= spans[arguments_.groups].first_tile) return false;
    const int group = group_of(tile, spans);

    int first_row = 0;
    if (arguments_.problems) {
      work = {.problem = constant_table<Problem>(arguments_.problems) + group, .listed = true};
      work.rows_end = work.problem->m;
    } else {
      first_row = spans[group].first_row;
      work = {.problem = &arguments_.problem, .rows_end = spans[group + 1].first_row};
      work.zeroed = group == arguments_.groups - 1;
      work.batch = work.zeroed ? 0 : group;
    }
    // Down each column first: neighbours then share a tile of the group's weights.
    const u32 tiles_m = u32(work.rows_end - first_row + kTileM - 1) / kTileM;
    const u32 in_group = tile - spans[group].first_tile;
    work.row = first_row + in_group % tiles_m * kTileM;
    work.col = in_group / tiles_m * kTileN;

    u32 share = work.zeroed ? 0 : u32(work.problem->k + kTileK - 1) / kTileK;
    const u32 longer = peel(share, arguments_.splits);
    work.begin = slice * share + min(slice, longer);
    work.end = work.begin + share + (slice < longer);
    work.slot = worker - slice;
    work.rank = slice;
    work.contributors = arguments_.splits.value;
    ++round_;
    return true;
  }

 private:
  // The last group that starts at or before the tile, which passes over empty ones.
  DEVICE int group_of(u32 tile, const Span* spans) const {
    int low = 0, high = arguments_.groups;
    while (high - low > 1) {
      const int middle = (low + high) / 2;
      (spans[middle].first_tile <= tile ? low : high) = middle;
    }
    return low;
  }

  const GroupedArguments& arguments_;
  u32 round_ = 0;
};
