// The loop of a convolution from halos. A workgroup keeps one block of channels and its weights,
// and takes tile after tile. If LDS has room for two halos, the next arrives while this one is
// used.
//
// A `Block` says what becomes of a halo, in jobs that one wave does at a time:
//   corner_of(index)
//   stage_offsets(), stage_weights()
//   run_of(job)          which run of the tile this lane takes
//   convolve(job, run)
#pragma once
#include "operands/halo.h"

// Where a block starts.
struct Corner {
  u32 unit, slice;
};

template <class Block>
DEVICE void convolve_halos(const auto& arguments) {
  const Tiles& tiles = arguments.tiles;
  u32 first_tile = workgroup_id();
  const Corner corner = Block::corner_of(arguments, peel(first_tile, tiles.blocks));
  const auto block = [&] { return Block(reread(arguments), corner); };
  const u32 lead = tiles.starts[0] != tiles.starts[1] ? tiles.workers : 0;
  const u32 spare_threads = kThreads - tiles.waves * kWave;
  int filling = tiles.starts[0], filled = tiles.starts[1];

  // The previous kernel is awaited as late as can be, so that it hides the first index arithmetic.
  block().stage_offsets();
  ROLLED for (u32 next = first_tile; next < tiles.per_block + lead; next += tiles.workers) {
    const bool first = next == first_tile;
    if (next < tiles.per_block) {
      Halo(reread(tiles), reread(arguments.geometry), next, filling)
          .fetch(corner.unit, first || !spare_threads ? kThreads : spare_threads);
    }
    if (first) block().stage_weights(), await_previous_kernel();
    if (!lead || (!first && u32(wave_id()) < tiles.waves)) {
      const Halo halo(reread(tiles), reread(arguments.geometry), next - lead, filled);
      u32 job = wave_id();
      do {
        Run run = halo.run(block().run_of(job));
        // A single halo is still on its way, which hides a wave's first index arithmetic.
        pin(run.window), pin(run.row.pixel), pin(run.pixels);
        if (!lead && job < tiles.waves) await_copies(), barrier();
        if (job < tiles.jobs) block().convolve(job, run);
      } while ((job += tiles.waves) < tiles.jobs);
    }
    await_copies(), barrier();
    const int free = filled;
    filled = filling, filling = free;
  }
}
