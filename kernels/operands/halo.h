// The input that a tile of output pixels sees, copied into LDS once for all the filter's taps.
//
// A tile is a box of images, planes, lines and runs. A run is kRun neighbouring pixels of one line,
// so that neighbouring taps can share its inputs. Runs are numbered down the lines first, and the
// host spaces lines so that neighbouring runs lie in different banks. With a stride, the lines of
// each phase are kept together, so that this still holds.
#pragma once
#include "epilogue/patch.h"
#include "operands/column.h"

constexpr int kRun = HW_RUN;
constexpr bool kFolds = HW_FOLDS;  // see column.h

struct Run {
  int window;  // in LDS, of its first pixel
  Row row;     // of its first pixel, or of some pixel if it has none
  int pixels;  // from there to the end of the line
};

class Halo {
 public:
  DEVICE Halo(const Tiles& tiles, const Geometry& geometry, u32 tile, int start)
      : tiles_(tiles), geometry_(geometry), start_(start) {
    const auto& [planes, lines, pixels] = tiles.sides;
    x_ = peel(tile, pixels.tiles) * pixels.runs.value * kRun;
    y_ = peel(tile, lines.tiles) * lines.runs.value;
    z_ = peel(tile, planes.tiles) * planes.runs.value;
    image_ = tile * tiles.tile_images.value;
  }

  // A thread copies a column, so that most of its work is additions. The
  // last `threads` take part, from the very last on, because the first have the most else to do.
  DEVICE void fetch(u32 first_unit, u32 threads) const {
    const auto& [depth, height, width] = geometry_.axes;
    const auto& [planes, lines, pixels] = tiles_.sides;
    const u32 own = kThreads - kWave - (thread_id() - lane_id()) + lane_id();
    ROLLED for (u32 i = own; own < threads && i < tiles_.columns; i += threads) {
      u32 image = i;
      const u32 chunk = peel(image, tiles_.pixel_chunks), x = peel(image, pixels.inputs);
      const u32 phase = peel(image, tiles_.phases), z = peel(image, planes.inputs);
      const int to = start_ + image * tiles_.image_bytes + z * planes.bytes +
                     phase * tiles_.phase_bytes + x * pixels.bytes + chunk * kChunkBytes;

      const u32 in_x = x_ * width.stride - width.padding + x;
      const u32 in_y = y_ * height.stride - height.padding + phase;
      const u32 in_z = z_ * depth.stride - depth.padding + z;
      u32 unit = first_unit * tiles_.unit_chunks.value + chunk;
      const bool inside = (in_x < u32(width.input)) & (in_z < u32(depth.input)) &
                          (image_ + image < tiles_.images) & (unit < tiles_.chunks);
      const u32 part = peel(unit, tiles_.unit_chunks);
      const Address line = tiles_.input + unit * tiles_.unit_stride +
                           (image_ + image) * geometry_.image_stride + in_z * depth.input_stride +
                           int(in_y) * height.input_stride;
      const Column column{to, line, in_x, part, in_y, inside ? u32(height.input) : 0};
      kFolds ? column.fold(tiles_, geometry_) : column.copy(tiles_, geometry_);
    }
  }

  DEVICE Run run(u32 index) const {
    const auto& [depth, height, width] = geometry_.axes;
    const auto& [planes, lines, pixels] = tiles_.sides;
    u32 x = min(index, tiles_.runs - 1);
    const u32 y = peel(x, lines.runs), z = peel(x, planes.runs);
    const u32 image = peel(x, tiles_.tile_images);
    const int window = start_ + image * tiles_.image_bytes + z * depth.stride * planes.bytes +
                       y * lines.bytes + x * kRun * tiles_.step_bytes;
    const u32 out_x = x_ + x * kRun, out_y = y_ + y, out_z = z_ + z;
    const bool inside = (index < tiles_.runs) & (image_ + image < tiles_.images) &
                        (out_z < depth.output.value) & (out_y < height.output.value) &
                        (out_x < width.output.value);
    const u32 pixel = (out_z * height.output.value + out_y) * width.output.value + out_x;
    return {window,
            {inside ? image_ + image : 0, inside ? pixel : 0},
            inside ? int(width.output.value - out_x) : 0};
  }

 private:
  const Tiles& tiles_;
  const Geometry& geometry_;
  const int start_;
  u32 image_, z_, y_, x_;  // of the tile's first output
};

// How far into a window a slide starts. A slide is `tiles.slide` neighbouring taps of a line.
DEVICE int offset_of_slide(const Tiles& tiles, const Geometry& geometry, u32 slide) {
  const auto& [depth, height, width] = geometry.axes;
  const auto& [planes, lines, pixels] = tiles.sides;
  u32 z = slide * tiles.slide;
  const u32 x = peel(z, width.filter) * width.dilation.value;
  u32 y = peel(z, height.filter) * height.dilation.value;
  const u32 phase = peel(y, tiles.phases);
  return z * depth.dilation.value * planes.bytes + phase * tiles.phase_bytes + y * lines.bytes +
         x * pixels.bytes;
}
