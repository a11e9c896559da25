// A convolution's input seen as a matrix: a row for each output pixel, and along K the channels of
// one filter tap after another. No such matrix is ever stored.
#pragma once
#include "operands/strided.h"

constexpr int kFirstAxis = 3 - HW_SPATIAL_DIMS;
constexpr bool kPointwise = HW_POINTWISE;  // a 1x1 filter with no padding

template <class ThreadShare>
class Image {
 public:
  using Share = ThreadShare;

  DEVICE Image(const Panel& panel, const Geometry& geometry, Share share)
      : geometry_(geometry), first_k_(share.k(0)), k_(panel.k) {
    UNROLL for (int i = 0; i < Share::kPieces; ++i) {
      u32 pixel = min(panel.first + share.row(i), panel.end - 1);
      windows_[i] = panel.matrix.data + panel.batch * panel.matrix.batch_stride;
      UNROLL for (int a = 2; a >= kFirstAxis; --a) {
        const Axis& axis = geometry.axes[a];
        corners_[i][a] = peel(pixel, axis.output) * axis.stride - axis.padding;
        windows_[i] += corners_[i][a] * axis.input_stride;
      }
      windows_[i] += pixel * geometry.image_stride;
    }
  }

  template <bool Edge>
  DEVICE auto pieces(int tile) const {
    u32 tap = tile * kTileK + first_k_;
    const bool in_filter = tap < u32(k_);
    i64 offset = (kPointwise ? tap : peel(tap, geometry_.channels)) * kElementBytes;
    Vec<int, 3> reach = 0;
    UNROLL for (int a = 2; a >= kFirstAxis && !kPointwise; --a) {
      const Axis& axis = geometry_.axes[a];
      reach[a] = (a == kFirstAxis ? tap : peel(tap, axis.filter)) * axis.dilation;
      offset += u32(reach[a]) * axis.input_stride;
    }
    return [=, this](int i) {
      bool inside = in_filter;
      UNROLL for (int a = 2; a >= kFirstAxis && !kPointwise; --a) {
        inside &= u32(corners_[i][a] + reach[a]) < u32(geometry_.axes[a].input);
      }
      return or_zeros(inside, windows_[i] + offset);
    };
  }

 private:
  const Geometry& geometry_;
  int first_k_, k_;
  Address windows_[Share::kPieces];  // where each row's window would start, padding included
  int corners_[Share::kPieces][3];
};
