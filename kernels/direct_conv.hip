// Convolution with so few channels in a group that a matrix tile would be mostly padding.
//
// Groups have as many outputs as inputs, and neighbouring groups merge into one vector of channels.
// A workgroup keeps the weights of a block of vectors in LDS. A thread computes one vector for a
// run of pixels along a line, and then moves on to another run.
#include "epilogue/program.h"

constexpr int kChannels = kVector / HW_MERGED_GROUPS;  // of one group
constexpr int kRun = HW_RUN;
constexpr Type kInput = Type::HW_A_TYPE;
constexpr int kWeightsStart = kThreads * sizeof(Floats);  // after the program's slots

// LDS holds chunks of fp32 as [tap][input channel][half of a vector][vector of the block].
struct Weights {
  int block_vectors, vector;

  DEVICE int offset(int tap, int channel, int half) const {
    return kWeightsStart +
           (((tap * kChannels + channel) * 2 + half) * block_vectors + vector) * kChunkBytes;
  }

  // sums[p] += weights * inputs[p], each group of the vector by itself.
  DEVICE void multiply(Floats (&sums)[kRun], const Floats* inputs, int tap) const {
    UNROLL for (int c = 0; c < kChannels; ++c) {
      Floats weights;
      weights.lo = lds_read<Vec<float, 4>>(offset(tap, c, 0));
      weights.hi = lds_read<Vec<float, 4>>(offset(tap, c, 1));
      UNROLL for (int p = 0; p < kRun; ++p) {
        UNROLL for (int i = 0; i < kVector; ++i) {
          sums[p][i] += weights[i] * inputs[p][i / kChannels * kChannels + c];
        }
      }
    }
  }
};

DEVICE void stage_weights(const DirectConvArguments& arguments, int first_channel) {
  const int vectors = arguments.block_vectors.value, last = arguments.geometry.channels.value - 1;
  const i64* strides = arguments.weight_strides;
  _Pragma("unroll 4") for (u32 i = thread_id();
                           i < arguments.taps.value * kChannels * kVector * vectors;
                           i += kThreads) {
    u32 output = i / kChannels;
    const u32 input = i % kChannels, tap = peel(output, arguments.taps);
    const u16 raw = load<u16>(arguments.weights + min(first_channel + output, last) * strides[0] +
                              tap * strides[1] + input * strides[2]);
    const Weights weights{vectors, int(output / kVector)};
    lds_write(weights.offset(tap, input, output / 4 % 2) + output % 4 * 4,
              widen(Vec<u16, kVector>(raw), kInput).x);
  }
  barrier();
}

// One line of the input, as a run sees it. A line of padding has no width.
struct Line {
  Address start;
  i64 stride;
  u32 first, width;

  template <int Count>
  DEVICE void read(Floats (&inputs)[Count], int from, int step) const {
    Address at = start + from * stride;
    UNROLL for (int p = 0; p < Count; ++p, at += step * stride) {
      inputs[p] =
          widen(load<Vec<u16, kVector>>(Guarded{first + from + p * step < width, at}), kInput);
    }
  }

  // Neighbouring taps that share the inputs of a run.
  template <int Taps>
  DEVICE void slide(Floats (&sums)[kRun], const Weights& weights, int from, int tap) const {
    Floats inputs[kRun + Taps - 1];
    read(inputs, from, 1);
    UNROLL for (int x = 0; x < Taps; ++x) weights.multiply(sums, inputs + x, tap + x);
  }
};

DEVICE void convolve_run(Floats (&sums)[kRun], const Geometry& geometry, const Weights& weights,
                         Address image, int z, int y, int x) {
  const auto& [depth, height, width] = geometry.axes;
  const auto line_at = [&](int tap_z, int tap_y) {
    const int in_z = z * depth.stride - depth.padding + tap_z * depth.dilation.value;
    const int in_y = y * height.stride - height.padding + tap_y * height.dilation.value;
    const int in_x = x * width.stride - width.padding;
    const bool inside = u32(in_z) < u32(depth.input) && u32(in_y) < u32(height.input);
    return Line{
        image + in_z * depth.input_stride + in_y * height.input_stride + in_x * width.input_stride,
        width.input_stride, u32(in_x), inside ? u32(width.input) : 0};
  };
  const int taps = width.filter.value, slid = width.stride * width.dilation.value == 1 ? taps : 0;
  ROLLED for (u32 i = 0; i < depth.filter.value * height.filter.value; ++i) {
    u32 tap_z = i;
    const u32 tap_y = peel(tap_z, height.filter);
    const Line line = line_at(tap_z, tap_y);
    int tap = 0;
    const auto slide = [&]<int Taps>() {
      ROLLED for (; tap + Taps <= slid; tap += Taps)
          line.slide<Taps>(sums, weights, tap, i * taps + tap);
    };
    if constexpr (kChannels == 1) slide.template operator()<7>(), slide.template operator()<5>();
    if constexpr (kChannels <= 2) slide.template operator()<3>();
    ROLLED for (; tap < taps; ++tap) {
      Floats inputs[kRun];
      line.read(inputs, tap * width.dilation.value, width.stride);
      weights.multiply(sums, inputs, i * taps + tap);
    }
  }
}

DEVICE void write_run(const DirectConvArguments& arguments, const Floats (&sums)[kRun],
                      Patch<1> patch, int pixels) {
  const Tensor& out = arguments.tensors[0];
  if (out.vectors && !arguments.program.length &&
      arguments.geometry.channels.value % kVector == 0 && Type(out.type) == kInput) {
    const Address first = address_of(out, 0, patch.rows[0], patch.col);
    UNROLL for (int p = 0; p < kRun; ++p) {
      store_if(p < pixels, first + p * out.row_stride,
               bits_as<Chunk>(round_to_16_bits(sums[p], kInput)));
    }
    return;
  }
  const int slots = wave_id() * Slots<1>::kWaveBytes;
  ROLLED for (int p = 0; p < kRun; ++p, ++patch.rows[0].pixel) {
    Values<1> values;
    with_constant<0, kRun>(p, [&]<int P>() { values.vector[0] = sums[P]; });
    run_program(arguments.program, arguments.tensors, patch, p < pixels, slots, lane_id(), values);
    if (p < pixels) write_patch(patch, out, values.vector[0]);
  }
}

DEVICE void direct_conv(const DirectConvArguments& arguments) {
  await_previous_kernel();
  const Geometry& geometry = arguments.geometry;
  const auto& [depth, height, width] = geometry.axes;
  u32 turn = workgroup_id(), own_run = thread_id();
  const int first_channel =
      peel(turn, arguments.channel_blocks) * arguments.block_vectors.value * kVector;
  const Weights weights{int(arguments.block_vectors.value),
                        int(peel(own_run, arguments.block_vectors))};
  const int channel = first_channel + weights.vector * kVector,
            channels_left = geometry.channels.value - channel;
  const u32 runs_per_turn = kThreads / arguments.block_vectors;
  stage_weights(arguments, first_channel);

  ROLLED for (; turn * runs_per_turn < arguments.runs;
              turn += workgroup_count() / arguments.channel_blocks) {
    u32 image = turn * runs_per_turn + own_run;
    const bool working = own_run < runs_per_turn && image < arguments.runs && channels_left > 0;
    const int x = peel(image, arguments.runs_per_line) * kRun;
    const int y = peel(image, height.output), z = peel(image, depth.output);
    Floats sums[kRun] = {};
    if (working) {
      convolve_run(sums, geometry, weights,
                   arguments.input + image * geometry.image_stride + channel * sizeof(u16), z, y,
                   x);
    }
    const u32 pixel = (z * height.output.value + y) * width.output.value + x;
    write_run(arguments, sums, {0, {{image, pixel}}, channel, min(channels_left, kVector)},
              working ? width.output.value - x : 0);
  }
}

KERNEL(DirectConvArguments, direct_conv)
