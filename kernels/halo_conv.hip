// Convolution of narrow groups on the matrix cores.
//
// An implicit GEMM would load each input once for every tap, to use it on a few outputs. Here waves
// read their fragments straight out of a halo. A job is a band of 16 runs, one in each row of the
// fragments, and a slice of the outputs: part of one group, or several, each multiplied by itself.
#include "epilogue/band.h"
#include "pipelines/halos.h"

using matrix_core::Fragment, matrix_core::Sums, matrix_core::kSize, matrix_core::kSlots;

constexpr int kGroups = HW_MERGED_GROUPS, kOutputs = kWaveN / kGroups;  // of one group
constexpr int kCols = (kOutputs + kSize - 1) / kSize;
constexpr int kGroupsAtOnce = kOutputs < 8 ? 2 : kGroups;  // the narrowest waste most registers

// K comes in pieces, each from one tap.
constexpr int kPieceBytes = kOutputs < kChunkElements ? kOutputs * kElementBytes : kChunkBytes;
using Inputs = matrix_core::Gather<kPieceBytes, true>;
constexpr int kPieces = Inputs::kPieces;

// Multiplies one band by one slice of the weights.
struct Product {
  const HaloConvArguments& arguments;
  u32 lane;
  int weights, windows[kPieces];  // in LDS

  DEVICE void compute(Band& band) const {
    UNROLL for (int first = 0; first < kGroups; first += kGroupsAtOnce) {
      Sums sums[kGroupsAtOnce][kRun][kCols] = {};
      in_k_loop(true);
      if (!kFolds && arguments.tiles.slide == 3)
        multiply<3>(sums, first);
      else
        multiply<1>(sums, first);
      in_k_loop(false);
      UNROLL for (int g = 0; g < kGroupsAtOnce; ++g) keep(band, sums[g], first + g);
      if constexpr (kGroupsAtOnce < kGroups) settle(band, first * kOutputs / kSize);
    }
  }

 private:
  template <int Slide>
  DEVICE void multiply(Sums (&sums)[kGroupsAtOnce][kRun][kCols], int first_group) const {
    const u32 pieces = arguments.padded_pieces.value, step = arguments.tiles.step_bytes;
    int inputs[kPieces];
    locate(inputs, 0);
    __builtin_assume(pieces > 0);
    ROLLED for (u32 piece = 0; piece < pieces; piece += Inputs::kStepPieces) {
      UNROLL for (int g = 0; g < kGroupsAtOnce; ++g) {
        const int channel = (first_group + g) * kOutputs;
        Fragment a[kRun + Slide - 1], b[kCols];
        UNROLL for (int i = 0; i < kRun + Slide - 1; ++i) {
          a[i] =
              Inputs::read([&](int p) { return inputs[p] + i * step + channel * kElementBytes; });
        }
        if (g == kGroupsAtOnce - 1) locate(inputs, piece + Inputs::kStepPieces);
        UNROLL for (int tap = 0; tap < Slide; ++tap) {
          constexpr int kLast = (kCols - 1) * kSize;
          if constexpr (kCols > 1) b[0] = read_weights<kSize>(channel, tap * pieces + piece);
          b[kCols - 1] = read_weights<kOutputs - kLast>(channel + kLast, tap * pieces + piece);
          matrix_core::multiply<kRun, kCols, kOutputs>(sums[g], a + tap, b);
        }
      }
    }
  }

  DEVICE void locate(int (&inputs)[kPieces], u32 piece) const {
    UNROLL for (int p = 0; p < kPieces; ++p) {
      const int entry = arguments.tiles.offsets_start + 4 * (piece + Inputs::k(lane, p));
      inputs[p] = max(windows[p] + lds_read<int>(entry), 0);
    }
  }

  // Fewer `Rows` than a fragment has are repeated.
  template <int Rows>
  DEVICE Fragment read_weights(int row, u32 piece) const {
    using Weights = matrix_core::Gather<kPieceBytes, false, Rows>;
    return Weights::read([&](int p) {
      return weights + (row + Weights::row(lane, p) % Rows) * arguments.row_bytes +
             (piece + Weights::k(lane, p)) * kPieceBytes;
    });
  }

  // A narrow group's sums repeat across their fragment, so a lane only has to choose. Later
  // groups overwrite the repeats.
  DEVICE void keep(Band& band, const Sums (&sums)[kRun][kCols], u32 group) const {
    UNROLL for (int j = 0; j < kCols; ++j) {
      const u32 fragment = group * kOutputs / kSize + j;
      UNROLL for (int slot = 0; slot < kSlots; ++slot) {
        const u32 col = fragment * kSize + matrix_core::sum_col(lane, slot);
        UNROLL for (int p = 0; p < kRun; ++p) {
          if (col >= group * kOutputs) band[p][fragment][slot] = sums[p][j][slot];
        }
      }
    }
  }

  // Or the compiler would choose only at the end, and keep every group's sums until then.
  DEVICE static void settle(Band& band, int fragment) {
    UNROLL for (int i = 0; i < kRun * kSlots; ++i) {
      Sums& sums = band[i / kSlots][fragment];
      sums[i % kSlots] = bits_as<float>(opaque(bits_as<int>(float(sums[i % kSlots]))));
    }
  }
};

class GroupsBlock {
  const HaloConvArguments& arguments_;
  const Tiles& tiles_;
  const Corner corner_;

 public:
  DEVICE static Corner corner_of(const HaloConvArguments& arguments, u32 index) {
    const u32 slice = peel(index, arguments.blocks_per_unit) * arguments.unit_slices.value;
    return {index * arguments.block_units, slice};
  }

  DEVICE GroupsBlock(const HaloConvArguments& arguments, Corner corner)
      : arguments_(arguments), tiles_(arguments.tiles), corner_(corner) {}

  // For each piece of K, how far into a window it is. Those past the end lead to the zeros with
  // which LDS starts: a real input times a weight of zero could be NaN.
  DEVICE void stage_offsets() const {
    ROLLED for (u32 i = thread_id(); i < tiles_.staging_start / kChunkBytes; i += kThreads) {
      lds_write(i * kChunkBytes, Chunk{});
    }
    ROLLED for (u32 piece = thread_id(); piece < arguments_.padded_pieces.value;
                piece += kThreads) {
      u32 slide = piece;
      const u32 part = peel(slide, arguments_.tap_pieces);
      const int offset = offset_of_slide(tiles_, arguments_.geometry, slide) + part * kPieceBytes;
      lds_write(tiles_.offsets_start + 4 * piece, piece < arguments_.pieces ? offset : -(1 << 30));
    }
  }

  // A row for each output, as [tap of a slide][piece of K]. A thread copies a piece of a few rows.
  DEVICE void stage_weights() const {
    constexpr u32 kRows = 8, kParts = kWaveN / kRows;
    const auto& [unit_stride, row_stride, tap_stride] = arguments_.weight_strides;
    const u32 count = arguments_.slices.value * kParts * arguments_.row_pieces.value;
    ROLLED for (u32 i = thread_id(); i < count; i += kThreads) {
      u32 rows = i, tap = peel(rows, arguments_.row_pieces);
      const int to = tiles_.weights_start + rows * kRows * arguments_.row_bytes + tap * kPieceBytes;
      const u32 piece = peel(tap, arguments_.padded_pieces), row = rows % kParts * kRows;
      u32 slide = piece;
      const u32 part = peel(slide, arguments_.tap_pieces);
      const Slice slice = slice_at(rows / kParts);
      const Address from = arguments_.weights + slice.unit * unit_stride +
                           (slice.col + row) * row_stride +
                           (slide * tiles_.slide + tap) * tap_stride + part * kPieceBytes;
      const int inside = piece < arguments_.pieces ? slice.cols - int(row) : 0;
      await_previous_kernel(from);
      UNROLL for (int r = 0; r < int(kRows); ++r) {
        copy_to_lds<kPieceBytes>(to + r * arguments_.row_bytes,
                                 Guarded{r < inside, from + r * row_stride});
      }
    }
  }

  DEVICE u32 run_of(u32 job) const { return job / arguments_.slices * kSize + lane_id() % kSize; }

  DEVICE void convolve(u32 job, Run run) const {
    const u32 index = peel(job, arguments_.slices);
    const Slice slice = slice_at(index);
    if (slice.cols <= 0) return;
    Product product{arguments_, opaque(thread_id()) % u32(kWave),
                    int(tiles_.weights_start + index * kWaveN * arguments_.row_bytes)};
    UNROLL for (int p = 0; p < kPieces; ++p) {
      product.windows[p] = from_lane(run.window, Inputs::row(product.lane, p)) +
                           (slice.unit - corner_.unit) * tiles_.unit_chunks.value * kChunkBytes;
    }
    Band band = {};
    product.compute(band);
    BandWriter(arguments_.output, tiles_.staging_start, run, slice).write(band);
  }

 private:
  DEVICE Slice slice_at(u32 index) const {
    const int col = (corner_.slice + peel(index, arguments_.unit_slices)) * kWaveN;
    const int unit = corner_.unit + index, outputs = arguments_.unit_outputs;
    return {u32(unit), col, min(min(outputs, arguments_.outputs - unit * outputs) - col, kWaveN)};
  }
};

KERNEL(HaloConvArguments, convolve_halos<GroupsBlock>)
