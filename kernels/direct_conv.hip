// Convolution with so few channels in a group that a matrix tile would be mostly padding.
//
// Groups have as many outputs as inputs, and neighbouring groups merge into one vector of channels.
// A thread computes that vector for a run of pixels along a line, with weights from LDS.
#include "epilogue/program.h"

constexpr int kChannels = kVector / HW_MERGED_GROUPS;  // of one group
constexpr int kRun = HW_RUN;
constexpr int kBlockVectors = HW_BLOCK_VECTORS;  // a workgroup's share of the channels
// If not 0, the filter is this wide and has stride and dilation 1: a run shares its inputs.
constexpr int kSlidingWidth = HW_SLIDING_WIDTH;
constexpr Type kInput = Type::HW_A_TYPE;

// For each tap, LDS holds [input channel][half of a vector][vector of the block] chunks.
constexpr int kTapBytes = kChannels * kBlockVectors * sizeof(Floats);
constexpr int kTapsInLds = HW_LDS_BYTES / kTapBytes;

DEVICE int weights_at(int tap, int channel, int half, int vector) {
  return tap * kTapBytes + ((channel * 2 + half) * kBlockVectors + vector) * kChunkBytes;
}

DEVICE void stage_weights(const DirectConvArguments& arguments, int first_channel, int first_tap,
                          int taps) {
  const int channels = arguments.geometry.channels.value;
  const i64* strides = arguments.weight_strides;
  constexpr u32 kOutputs = kBlockVectors * kVector;
  barrier();
  _Pragma("unroll 4") for (u32 i = thread_id(); i < taps * kChannels * kOutputs; i += kThreads) {
    const u32 input = i % kChannels, output = i / kChannels % kOutputs,
              tap = i / kChannels / kOutputs;
    const u16 raw =
        load<u16>(arguments.weights + min(first_channel + output, channels - 1) * strides[0] +
                  (first_tap + tap) * strides[1] + input * strides[2]);
    lds_write(weights_at(tap, input, output / 4 % 2, output / kVector) + output % 4 * 4,
              widen(Vec<u16, kVector>(raw), kInput).x);
  }
  barrier();
}

// sums[p] += weights(tap) * inputs[p], each group of the vector by itself.
DEVICE void multiply_tap(Floats (&sums)[kRun], const Floats* inputs, int tap, int vector) {
  UNROLL for (int c = 0; c < kChannels; ++c) {
    Floats weights;
    weights.lo = lds_read<Vec<float, 4>>(weights_at(tap, c, 0, vector));
    weights.hi = lds_read<Vec<float, 4>>(weights_at(tap, c, 1, vector));
    UNROLL for (int p = 0; p < kRun; ++p) {
      UNROLL for (int i = 0; i < kVector; ++i) {
        sums[p][i] += weights[i] * inputs[p][i / kChannels * kChannels + c];
      }
    }
  }
}

// Adds one line of the filter. `first` is where the run's first window starts on the input's line.
DEVICE void multiply_line(Floats (&sums)[kRun], Address line, const Axis& width, int first, int tap,
                          int vector) {
  const auto input_at = [&](int x) {
    const Address from = or_zeros(u32(x) < u32(width.input), line + x * width.input_stride);
    return widen(load<Vec<u16, kVector>>(from), kInput);
  };
  if constexpr (kSlidingWidth) {
    Floats inputs[kRun + kSlidingWidth - 1];
    UNROLL for (int p = 0; p < kRun + kSlidingWidth - 1; ++p) inputs[p] = input_at(first + p);
    UNROLL for (int x = 0; x < kSlidingWidth; ++x) multiply_tap(sums, inputs + x, tap + x, vector);
  } else {
    ROLLED for (u32 x = 0; x < width.filter.value; ++x, first += width.dilation) {
      Floats inputs[kRun];
      UNROLL for (int p = 0; p < kRun; ++p) inputs[p] = input_at(first + p * width.stride);
      multiply_tap(sums, inputs, tap + x, vector);
    }
  }
}

DEVICE void direct_conv(const DirectConvArguments& arguments) {
  await_previous_kernel();
  const Geometry& geometry = arguments.geometry;
  const auto& [depth, height, width] = geometry.axes;
  const int channels = geometry.channels.value;

  u32 rest = workgroup_id();
  const int first_channel = peel(rest, arguments.channel_blocks) * kBlockVectors * kVector;
  const int vector = thread_id() % kBlockVectors, channel = first_channel + vector * kVector;
  rest = rest * (kThreads / kBlockVectors) + thread_id() / kBlockVectors;
  const bool working = rest < arguments.runs && channel < channels;
  const int x = peel(rest, arguments.runs_per_line) * kRun;
  const int y = peel(rest, height.output), z = peel(rest, depth.output);
  const Address image = arguments.input + rest * geometry.image_stride + channel * sizeof(u16);

  Floats sums[kRun] = {};
  const int lines = depth.filter.value * height.filter.value,
            lines_in_lds = kTapsInLds / width.filter;
  ROLLED for (int first = 0; first < lines; first += lines_in_lds) {
    const int count = min(lines_in_lds, lines - first);
    stage_weights(arguments, first_channel, first * width.filter.value, count * width.filter.value);
    ROLLED for (int i = 0; working && i < count; ++i) {
      u32 tap_z = first + i;
      const u32 in_y =
          y * height.stride - height.padding + peel(tap_z, height.filter) * height.dilation;
      const u32 in_z = z * depth.stride - depth.padding + tap_z * depth.dilation;
      if (in_y >= u32(height.input) || in_z >= u32(depth.input)) continue;
      multiply_line(sums, image + in_z * depth.input_stride + in_y * height.input_stride, width,
                    x * width.stride - width.padding, i * width.filter.value, vector);
    }
  }

  barrier();
  const int slots = wave_slots<1>(0, wave_id()) + lane_id() * kChunkBytes;
  const u32 pixel = (z * height.output.value + y) * width.output.value + x;
  ROLLED for (int p = 0; working && p < min(kRun, width.output.value - x); ++p) {
    Values<1> values;
    with_constant<0, kRun>(p, [&]<int P>() { values.vector[0] = sums[P]; });
    const Patch<1> patch{0, {{rest, pixel + p}}, channel, min(channels - channel, kVector)};
    run_program(arguments.program, arguments.tensors, patch, slots, values);
    patch.write(arguments.tensors[0], 0, values.vector[0]);
  }
}

KERNEL(DirectConvArguments, direct_conv)
