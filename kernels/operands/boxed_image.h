// A convolution's input that Hopper's copy engine gathers itself: one tap of a run of output
// pixels at a time, with zeros for the padding. A tile of K lies within one tap.
#pragma once
#include "arch/async_copy.h"
#include "operands/panel.h"

template <int Rows>
class BoxedImage {
 public:
  DEVICE BoxedImage(const Panel& panel, const Geometry& geometry)
      : map_(panel.maps[0]),
        geometry_(geometry),
        first_channel_(panel.batch * geometry.channels.value) {
    prefetch(map_);
    u32 pixel = panel.first + rank_in_cluster() * Rows;
    UNROLL for (int a = 2; a >= 0; --a) {
      const Axis& axis = geometry.axes[a];
      corner_[a] = peel(pixel, axis.output) * axis.stride - axis.padding;
    }
    image_ = pixel;
  }

  DEVICE int bytes() const { return Rows * kTileKBytes; }

  DEVICE void fetch(int tile, int to, PhaseBarrier done) const {
    u32 rest = tile * kTileK;
    const int channel = first_channel_ + peel(rest, geometry_.channels);
    Vec<u16, 3> tap;
    UNROLL for (int a = 2; a >= 0; --a) {
      const Axis& axis = geometry_.axes[a];
      tap[a] = (a ? peel(rest, axis.filter) : rest) * axis.dilation.value;
    }
    copy_pixels(to, map_, image_, corner_, tap, channel, done);
  }

 private:
  const TensorMap& map_;
  const Geometry& geometry_;
  int first_channel_, image_;
  Vec<int, 3> corner_;  // of the first pixel's window
};
