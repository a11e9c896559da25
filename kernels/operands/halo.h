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
    _Pragma("unroll 2") for (u32 i = thread_id(); i < count_ * arguments_.pixel_chunks.value;
                             i += kThreads) {
      u32 pixel = i;
      const int chunk = peel(pixel, arguments_.pixel_chunks);
      u32 image = first_ + pixel;
      const u32 x = peel(image, arguments_.padded_width) - width.padding;
      const u32 y = peel(image, arguments_.padded_height) - height.padding;
      const u32 z =
          peel(image, depth.output) * depth.stride - depth.padding + tap_z * depth.dilation.value;
      const bool inside = (x < u32(width.input)) & (y < u32(height.input)) &
                          (z < u32(depth.input)) & (chunk < chunks);
      const Address from = input + image * geometry.image_stride + z * depth.input_stride +
                           y * height.input_stride + x * width.input_stride + chunk * kChunkBytes;
      copy_to_lds<kChunkBytes>(
          arguments_.halo_start + pixel * arguments_.pixel_bytes + chunk * kChunkBytes,
          or_zeros(inside, from));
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
};
