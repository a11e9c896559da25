// A convolution's input seen as a matrix: a row for each output pixel, and along K the channels of
// one filter tap after another. No such matrix is ever stored.
#pragma once
#include "operands/strided.h"

constexpr int kFirstAxis = 3 - HW_SPATIAL_DIMS;
constexpr bool kPointwise = HW_POINTWISE;  // a 1x1 filter with no padding

// The input that one output pixel sees.
//
// `limits` has two fields for each padded axis, which hold the first and the last tap that fall on
// the image. Adding a tap's `probe` leaves every field's top bit set only if the tap is one of
// those.
struct Window {
  Address corner;  // where it would start, padding included
  u32 limits;
};

DEVICE Window window_of(u32 pixel, Address input, const Geometry& geometry) {
  Window window{input, geometry.guards};
  UNROLL for (int a = 2; a >= kFirstAxis; --a) {
    const Axis& axis = geometry.axes[a];
    const int start = peel(pixel, axis.output) * axis.stride - axis.padding;
    const auto taps_before = [&](int place) {
      return min(u32(max(place - start, 0) + axis.dilation.value - 1) / axis.dilation,
                 axis.filter.value);
    };
    window.corner += start * axis.input_stride;
    window.limits +=
        (taps_before(axis.input) - 1) * axis.last_field - taps_before(0) * axis.first_field;
  }
  window.corner += pixel * geometry.image_stride;
  return window;
}

template <class ThreadShare>
class Image {
 public:
  using Share = ThreadShare;

  // The threads that load one row have all their rows in common, so each works out only a few.
  DEVICE Image(const Panel& panel, const Geometry& geometry, Share share)
      : geometry_(geometry), first_k_(share.k(0)), k_(panel.k) {
    constexpr u32 kSharers = Share::kPiecesPerRow;
    const Address input = panel.matrix.data + panel.batch * panel.matrix.batch_stride;
    const u32 own = share.thread % kSharers, first_sharer = share.thread % kWave - own;
    UNROLL for (int first = 0; first < Share::kPieces; first += kSharers) {
      const Window window =
          window_of(min(panel.first + share.row(first + own), panel.end - 1), input, geometry);
      UNROLL for (int i = 0; i < min(kSharers, Share::kPieces - first); ++i) {
        windows_[first + i] = {address_from_lane(window.corner, first_sharer + i),
                               from_lane(window.limits, first_sharer + i)};
      }
    }
  }

  template <bool Edge>
  DEVICE auto pieces(int tile) const {
    u32 rest = tile * kTileK + first_k_, probe = 0;
    // No window has its topmost bit set, so past the end of K nothing passes.
    const u32 guards = Edge && rest >= u32(k_) ? ~0u : kPointwise ? 0 : geometry_.guards;
    rest = Edge ? rest : min(rest, k_ - Share::kPieceBytes / kElementBytes);
    u64 offset = (kPointwise ? rest : peel(rest, geometry_.channels)) * kElementBytes;
    UNROLL for (int a = 2; a >= kFirstAxis && !kPointwise; --a) {
      const Axis& axis = geometry_.axes[a];
      const u32 tap = a == kFirstAxis ? rest : peel(rest, axis.filter);
      offset += tap * axis.tap_stride;
      probe += tap * (axis.first_field - axis.last_field);
    }
    probe = guards == ~0u ? 0 : probe;
    return [=, this](int i) {
      return Guarded{!(~(windows_[i].limits + probe) & guards), windows_[i].corner + offset};
    };
  }

 private:
  const Geometry& geometry_;
  int first_k_, k_;
  Window windows_[Share::kPieces];
};
