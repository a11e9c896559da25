// What a partitioner hands to a pipeline and an epilogue.
#pragma once
#include "config.h"

// Some of the K iterations of one output tile.
struct Work {
  const Problem* problem;
  int batch;
  int row, col;    // the tile's corner
  int rows_end;    // the problem's M, or where a group's rows end
  int begin, end;  // iterations
  bool listed;     // the problem is in a table, not in the kernel's arguments
  bool zeroed;     // the tile is all zeros, whatever the program says
  // Who else works on the tile. Contributor `rank` of `contributors` owns partial `slot + rank`.
  u32 slot, rank, contributors;
};
