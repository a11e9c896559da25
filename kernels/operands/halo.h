// The input pixels that a tile of output pixels sees at one depth, copied into LDS once.
//
// Number the pixels of all the padded input planes one after another. A run of output pixels then
// sees one run of those, and a filter tap is the same distance into every pixel's window.
#pragma once
#include "config.h"

class Halo {
 public:
  DEVICE Halo(const HaloConvArguments& arguments, u32 first_output, u32 last_output)
      : arguments_(arguments),
        first_(position_of(first_output)),
        count_(position_of(last_output) - first_ + arguments.reach) {}

  // Of an output pixel's window, in LDS.
  DEVICE u32 offset_of(u32 output) const {
    return (position_of(output) - first_) * arguments_.pixel_bytes;
  }

  // `input` is the workgroup's first channel, and `chunks` how many exist from there on.
  DEVICE void fetch(Address input, int chunks, int tap_z) const {
    const Geometry& geometry = arguments_.geometry;
    const auto& [depth, height, width] = geometry.axes;
    const u32 lane = lane_id();
    // Each lane locates one pixel, and then the wave copies them all with neighbours side by side.
    ROLLED for (u32 first = wave_id() * kWave; first < count_; first += kThreads) {
      u32 image = first_ + first + lane;
      const u32 x = peel(image, arguments_.padded_width) - width.padding;
      const u32 y = peel(image, arguments_.padded_height) - height.padding;
      const u32 z =
          peel(image, depth.output) * depth.stride - depth.padding + tap_z * depth.dilation.value;
      const bool inside = (x < u32(width.input)) & (y < u32(height.input)) & (z < u32(depth.input));
      const Address own = !inside ? 0
                                  : input + image * geometry.image_stride + z * depth.input_stride +
                                        y * height.input_stride + x * width.input_stride;
      _Pragma("unroll 4") for (u32 turn = 0; turn < pixel_chunks_.value; ++turn) {
        u32 pixel = turn * kWave + lane;
        const int chunk = peel(pixel, pixel_chunks_);
        const Address from = address_from_lane(own, pixel);
        if (first + pixel >= count_) continue;
        copy_to_lds<kChunkBytes>(
            arguments_.halo_start + (first + pixel) * arguments_.pixel_bytes + chunk * kChunkBytes,
            Guarded{from && chunk < chunks, from + chunk * kChunkBytes});
      }
    }
  }

 private:
  DEVICE u32 position_of(u32 output) const {
    const auto& [depth, height, width] = arguments_.geometry.axes;
    const u32 x = peel(output, width.output), y = peel(output, height.output);
    return (output * arguments_.padded_height.value + y * height.stride) *
               arguments_.padded_width.value +
           x * width.stride;
  }

  const HaloConvArguments& arguments_;
  const u32 first_, count_;
  // Merged groups always make 32 channels.
  const Divisor pixel_chunks_ = HW_MERGED_GROUPS > 1 ? Divisor{4, 1, 2} : arguments_.pixel_chunks;
};
