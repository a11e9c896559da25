// An Image of up to 2 GiB under a filter of up to 63 taps, in a fraction of the instructions.
//
// A load that falls on padding has the top bit of its offset set, so the buffer gives it zeros.
#pragma once
#include "operands/image.h"

struct BufferedWindow {
  u32 corner;   // modulo 2^32, since it may lie before the input
  u64 outside;  // a bit for each tap, which is set if the tap falls on padding or does not exist

  DEVICE BufferedWindow of_lane(u32 lane) const {
    return {from_lane(corner, lane), address_from_lane(outside, lane)};
  }
};

DEVICE BufferedWindow window_of(u32 pixel, const Geometry& geometry, const Taps& taps) {
  u32 corner = 0;
  u64 inside = 1;
  UNROLL for (int a = 2; a >= kFirstAxis; --a) {
    const auto [start, first_tap, end_tap] = peel_overlap(pixel, geometry.axes[a]);
    const TapAxis& axis = taps.axes[a];
    corner += u32(start) * u32(geometry.axes[a].input_stride);
    // The product repeats the bits of the later axes for each good tap of this one.
    inside *= axis.leaders & (u64(1) << end_tap * axis.step) - (u64(1) << first_tap * axis.step);
  }
  return {corner + pixel * u32(geometry.image_stride), ~inside};
}

template <class ThreadShare>
class BufferedImage {
  static constexpr u32 kNoTap = 63;

 public:
  using Share = ThreadShare;

  DEVICE BufferedImage(const Panel& panel, const Geometry& geometry, const Taps& taps, Share share)
      : taps_(taps),
        input_(panel.batch_start(), taps.input_bytes),
        first_byte_(share.k(0) * kElementBytes),
        k_bytes_(panel.k * kElementBytes) {
    find_windows(windows_, panel, share,
                 [&](u32 pixel) { return window_of(pixel, geometry, taps); });
  }

  // As Strided's.
  template <bool Edge>
  DEVICE auto loader(u32 k_byte) const {
    k_byte += first_byte_;
    const auto steps = [&](int a) { return u32(u64(k_byte) * taps_.axes[a].per_byte >> 32); };
    u32 offset = k_byte;
    UNROLL for (int a = 2; a >= kFirstAxis; --a) offset += steps(a) * taps_.axes[a].jump;
    const u32 tap = Edge && k_byte >= k_bytes_ ? kNoTap : steps(2) % 64;
    return [=, this](int i) {
      return input_.load((windows_[i].corner + offset) | u32(windows_[i].outside >> tap) << 31);
    };
  }

 private:
  const Taps taps_;
  Buffer input_;
  u32 first_byte_, k_bytes_;
  BufferedWindow windows_[Share::kPieces];
};
