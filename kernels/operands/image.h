// A convolution's input seen as a matrix: a row for each output pixel, and along K the channels of
// one filter tap after another. No such matrix is ever stored.
#pragma once
#include "operands/panel.h"
#include "operands/tile_share.h"

constexpr int kFirstAxis = 3 - HW_SPATIAL_DIMS;
constexpr bool kPointwise = HW_POINTWISE;  // a 1x1 filter with no padding

// Where a window starts along an axis, padding included, and the taps that fall on the image.
struct Overlap {
  int start;
  u32 first_tap, end_tap;
};

// Takes this axis off `pixel`.
DEVICE Overlap peel_overlap(u32& pixel, const Axis& axis) {
  const int start = peel(pixel, axis.output) * axis.stride - axis.padding;
  const auto taps_before = [&](int place) -> u32 {
    return min(u32(max(place - start, 0) + axis.dilation.value - 1) / axis.dilation,
               axis.filter.value);
  };
  return {start, taps_before(0), taps_before(axis.input)};
}

// The input that one output pixel sees.
//
// `limits` has two fields for each padded axis, which hold the first and the last tap that fall on
// the image. Adding a tap's `probe` leaves every field's top bit set only if the tap is one of
// those.
struct Window {
  Address corner;  // where it would start, padding included
  u32 limits;

  DEVICE Window of_lane(u32 lane) const {
    return {address_from_lane(corner, lane), from_lane(limits, lane)};
  }
};

DEVICE Window window_of(u32 pixel, Address input, const Geometry& geometry) {
  Window window{input, geometry.guards};
  UNROLL for (int a = 2; a >= kFirstAxis; --a) {
    const Axis& axis = geometry.axes[a];
    const auto [start, first_tap, end_tap] = peel_overlap(pixel, axis);
    window.corner += start * axis.input_stride;
    window.limits += (end_tap - 1) * axis.last_field - first_tap * axis.first_field;
  }
  window.corner += pixel * geometry.image_stride;
  return window;
}

// The threads that load one row have all their rows in common, so each works out only a few.
template <class Share, class Found>
DEVICE void find_windows(Found (&windows)[Share::kPieces], const Panel& panel, Share share,
                         auto of_pixel) {
  constexpr u32 kSharers = Share::kPiecesPerRow;
  const u32 own = share.thread % kSharers, first_sharer = share.thread % kWave - own;
  UNROLL for (int first = 0; first < Share::kPieces; first += kSharers) {
    const Found window = of_pixel(min(panel.first + share.row(first + own), panel.end - 1));
    UNROLL for (int i = 0; i < min(kSharers, Share::kPieces - first); ++i) {
      windows[first + i] = window.of_lane(first_sharer + i);
    }
  }
}

template <class ThreadShare>
class Image {
 public:
  using Share = ThreadShare;

  DEVICE Image(const Panel& panel, const Geometry& geometry, Share share)
      : geometry_(geometry), first_k_(share.k(0)), k_(panel.k) {
    const Address input = panel.batch_start();
    find_windows(windows_, panel, share,
                 [&](u32 pixel) { return window_of(pixel, input, geometry); });
  }

  // Where each piece of a tile is.
  template <bool Edge>
  DEVICE auto pieces(int tile) const {
    return pieces_from<Edge>(tile * kTileK);
  }

  // As Strided's.
  template <bool Edge>
  DEVICE auto loader(u32 k_byte) const {
    const auto piece = pieces_from<Edge>(k_byte / kElementBytes);
    return [=](int i) { return load<typename Share::Piece>(piece(i)); };
  }

 private:
  template <bool Edge>
  DEVICE auto pieces_from(u32 k) const {
    u32 rest = k + first_k_, probe = 0;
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

  const Geometry& geometry_;
  int first_k_, k_;
  Window windows_[Share::kPieces];
};
