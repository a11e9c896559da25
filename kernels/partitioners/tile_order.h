// The order in which tiles are visited, which decides what the caches can reuse.
#pragma once
#include "partitioners/work.h"

// Hardware deals workgroups to the dies in turn. This gives each die a contiguous range instead.
DEVICE u32 gather_by_die(u32 id, u32 count, const Divisor& dies) {
  const u32 die = peel(id, dies), longer = peel(count, dies);
  return die * count + min(die, longer) + id;
}

// Walks bands of tile rows, column by column. Bands of one row are plain row-major order.
DEVICE void place_tile(Work& work, u32 tile, const TileOrder& order) {
  u32 band = peel(tile, order.tiles_per_batch);
  u32 col = peel(band, order.tiles_per_band);
  const u32 row = peel(col, band < order.full_bands ? order.band_rows : order.last_band_rows);
  work.batch = tile;
  work.row = (band * order.band_rows.value + row) * kTileM;
  work.col = col * kTileN;
}
