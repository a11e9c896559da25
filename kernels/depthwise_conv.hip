// Convolution with one channel in each group, from a halo, with no matrix cores.
//
// A lane computes a few neighbouring channels for a run of pixels. It widens each input once for a
// whole slide of taps.
#include "epilogue/program.h"
#include "pipelines/halos.h"

constexpr Type kInput = Type::HW_A_TYPE;
constexpr int kChannels = HW_RUN_CHANNELS;
using Channels = Vec<float, kChannels>;
using Raw = Vec<u16, kChannels>;
using Sums = Channels[kRun];

// Conversions take whole vectors. The compiler drops what is not used of them.
template <int Count, class T, int Given>
DEVICE Vec<T, Count> resized(Vec<T, Given> given) {
  Vec<T, Count> result;
  UNROLL for (int i = 0; i < Count; ++i) result[i] = given[i % Given];
  return result;
}

// A slide of one tap shares nothing, so it takes any stride: its inputs are a whole step apart.
template <int Slide, int Stride>
DEVICE void multiply(Sums& sums, const DepthwiseConvArguments& arguments, int window, int weights) {
  const u32 step = arguments.tiles.step_bytes / Stride;
  int entry = arguments.tiles.offsets_start, offset = 0;
  __builtin_assume(arguments.slides > 0);
  ROLLED for (u32 left = arguments.slides; left; --left) {
    const int first = window + offset;
    offset = lds_read<int>(entry += 4);
    Channels taps[Slide];
    UNROLL for (Channels& tap : taps) tap = lds_read<Channels>(weights), weights += sizeof tap;
    UNROLL for (int i = 0; i < (kRun - 1) * Stride + Slide; ++i) {
      const Raw raw = lds_read<Raw>(first + i * step);
      const Channels input = resized<kChannels>(widen(resized<kVector>(raw), kInput));
      UNROLL for (int p = 0; p < kRun; ++p) {
        if (const int x = i - p * Stride; x >= 0 && x < Slide) sums[p] += taps[x] * input;
      }
    }
  }
}

template <int Slide = 7>
DEVICE void slide(Sums& sums, const DepthwiseConvArguments& arguments, int window, int weights) {
  if constexpr (Slide == 1)
    multiply<1, 1>(sums, arguments, window, weights);
  else if (arguments.tiles.slide != Slide)
    slide<Slide - 2>(sums, arguments, window, weights);
  else if (arguments.geometry.axes[2].stride == 1)
    multiply<Slide, 1>(sums, arguments, window, weights);
  else
    multiply<Slide, 2>(sums, arguments, window, weights);
}

DEVICE void write_plain(const Tensor& out, const Sums& sums, Run run, u32 channel) {
  Address to = address_of(out, 0, run.row, channel);
  UNROLL for (int p = 0; p < kRun; ++p, to += out.row_stride) {
    const Raw raw = resized<kChannels>(round_to_16_bits(resized<kVector>(sums[p]), kInput));
    if (p < run.pixels) store(to, bits_as<Vec<u32, kChannels / 2>>(raw));
  }
}

// A program takes vectors, so the lanes that have a vector's channels trade them for a pixel each.
DEVICE void write_any(const DepthwiseConvArguments& arguments, const Sums& sums, Run run,
                      u32 channel) {
  constexpr int kLanes = kVector / kChannels, kTurns = (kRun + kLanes - 1) / kLanes;
  const auto& [_, tensors, program] = arguments.output;
  const u32 lane = opaque(thread_id()) % u32(kWave), own = lane % kLanes;
  const int staging = arguments.tiles.staging_start + wave_id() * Slots<1>::kWaveBytes;
  const int col = channel - own * kChannels, cols = min(arguments.channels - col, kVector);
  ROLLED for (int turn = 0; turn < kTurns; ++turn) {
    with_constant<0, kTurns>(turn, [&]<int Turn>() {
      UNROLL for (int i = 0; i < min(kLanes, kRun - Turn * kLanes); ++i) {
        lds_write(staging + (lane - own + i) * sizeof(Floats) + own * sizeof(Channels),
                  sums[Turn * kLanes + i]);
      }
    });
    wave_barrier();
    Values<1> values;
    values.vector[0].lo = lds_read<Vec<float, 4>>(staging + lane * sizeof(Floats));
    values.vector[0].hi = lds_read<Vec<float, 4>>(staging + lane * sizeof(Floats) + kChunkBytes);
    wave_barrier();
    const int p = turn * kLanes + own;
    const bool inside = p < min(run.pixels, kRun);
    const Patch<1> patch{0, {{run.row.image, run.row.pixel + p}}, col, cols};
    run_program(program, tensors, patch, inside, staging, lane, values);
    if (inside) write_patch(patch, tensors[0], values.vector[0]);
    reconverge();
  }
}

class ChannelsBlock {
  const DepthwiseConvArguments& arguments_;
  const Tiles& tiles_;
  const u32 first_channel_;

 public:
  DEVICE static Corner corner_of(const DepthwiseConvArguments&, u32 index) { return {index, 0}; }

  DEVICE ChannelsBlock(const DepthwiseConvArguments& arguments, Corner corner)
      : arguments_(arguments),
        tiles_(arguments.tiles),
        first_channel_(corner.unit * arguments.lanes.value * kChannels) {}

  DEVICE void stage_offsets() const {
    ROLLED for (u32 i = thread_id(); i < arguments_.slides; i += kThreads) {
      lds_write(tiles_.offsets_start + 4 * i, offset_of_slide(tiles_, arguments_.geometry, i));
    }
  }

  // In fp32, as [lane][tap][channel]. A thread has a batch of loads under way before it uses one.
  DEVICE void stage_weights() const {
    constexpr int kBatch = kVector;
    const auto& [channel_stride, tap_stride] = arguments_.weight_strides;
    const u32 channels =
        min(arguments_.lanes.value * kChannels, arguments_.channels - first_channel_);
    const u32 count = channels * arguments_.taps.value;
    ROLLED for (u32 first = wave_id() * kBatch * kWave + lane_id(); first < count;
                first += kBatch * kThreads) {
      Address from[kBatch], all = 0;
      int to[kBatch];
      UNROLL for (int i = 0; i < kBatch; ++i) {
        u32 channel = min(first + i * kWave, count - 1);
        const u32 tap = peel(channel, arguments_.taps);
        from[i] =
            arguments_.weights + (first_channel_ + channel) * channel_stride + tap * tap_stride;
        all |= from[i];
        to[i] = tiles_.weights_start + channel / kChannels * arguments_.lane_bytes +
                (tap * kChannels + channel % kChannels) * sizeof(float);
      }
      await_previous_kernel(all);
      Vec<u16, kVector> raw;
      UNROLL for (int i = 0; i < kBatch; ++i) raw[i] = load<u16>(from[i]);
      const Floats weights = widen(raw, kInput);
      UNROLL for (int i = 0; i < kBatch; ++i) {
        if (first + i * kWave < count) lds_write<float>(to[i], weights[i]);
      }
    }
  }

  DEVICE u32 run_of(u32 job) const { return (job * kWave + lane_id()) / arguments_.lanes; }

  DEVICE void convolve(u32 job, Run run) const {
    const u32 own = job * kWave + lane_id() - run_of(job) * arguments_.lanes.value;
    const u32 channel = first_channel_ + own * kChannels;
    if (channel / kVector >= tiles_.chunks) run.pixels = 0;
    Sums sums = {};
    in_k_loop(true);
    slide(sums, arguments_, run.window + own * sizeof(Raw),
          tiles_.weights_start + own * arguments_.lane_bytes);
    in_k_loop(false);
    if (arguments_.output.plain)
      write_plain(arguments_.output.tensors[0], sums, run, channel);
    else
      write_any(arguments_, sums, run, channel);
  }
};

KERNEL(DepthwiseConvArguments, convolve_halos<ChannelsBlock>)
