// What one thread brings into a halo: the same chunk of one pixel, in every line of a phase.
#pragma once
#include "arch/copy_chunks.h"

struct Column {
  int to;
  Address first_line;  // where it would start, even if it is padding
  u32 x, chunk;
  u32 first_y, height;  // which is 0 if the whole column is padding

  DEVICE void copy(const Tiles& tiles, const Geometry& geometry) const {
    const Side& lines = tiles.sides[1];
    const Address from = first_line + x * geometry.axes[2].input_stride + chunk * kChunkBytes;
    await_previous_kernel(from);
    copy_chunks_to_lds(lines.inputs.value, to, lines.bytes, from, tiles.line_stride,
                       [&](u32 i) { return first_y + i * geometry.axes[1].stride < height; });
  }

  // With too few channels to fill a chunk, a pixel of the halo is all the inputs that the output at
  // `x` sees in a line. Padding is read from somewhere inside the input, and then masked.
  DEVICE void fold(const Tiles& tiles, const Geometry& geometry) const {
    constexpr int kElements = kChunkBytes / sizeof(u16), kLinesAtOnce = 4;
    using Elements = Vec<u16, kElements>;
    const Side& lines = tiles.sides[1];
    const Fold& fold = tiles.fold;
    i64 offsets[kElements];
    Elements mask;
    UNROLL for (int e = 0; e < kElements; ++e) {
      u32 tap = chunk * kElements + e;
      const u32 channel = peel(tap, fold.channels);
      const u32 in_x = x * fold.stride - fold.padding + tap * fold.dilation;
      const bool inside = (tap < fold.taps) & (in_x < fold.width);
      offsets[e] =
          inside ? in_x * geometry.axes[2].input_stride + channel * fold.channel_stride : 0;
      mask[e] = inside ? 0xffff : 0;
    }
    await_previous_kernel(first_line);
    ROLLED for (u32 first = 0; first < lines.inputs.value; first += kLinesAtOnce) {
      Elements elements[kLinesAtOnce];
      UNROLL for (int i = 0; i < kLinesAtOnce; ++i) {
        const bool inside = first_y + (first + i) * geometry.axes[1].stride < height;
        const Address line = inside ? first_line + (first + i) * tiles.line_stride : tiles.input;
        UNROLL for (int e = 0; e < kElements; ++e) elements[i][e] = load<u16>(line + offsets[e]);
        elements[i] &= inside ? mask : Elements{};
      }
      scheduling_fence();
      // Lines past the end go first, to where the last one will overwrite them.
      UNROLL for (int i = kLinesAtOnce - 1; i >= 0; --i) {
        lds_write(to + min(first + i, lines.inputs.value - 1) * lines.bytes, elements[i]);
      }
    }
  }
};
