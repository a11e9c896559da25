// Convolution of narrow groups on the matrix cores.
//
// An implicit GEMM would load each input once for every tap, to use it on a few outputs. Here a
// workgroup loads its halo once, and waves read their fragments straight out of it. A workgroup has
// 32 output channels: part of one group, or several whole groups, each multiplied by itself.
#include "arch/matrix_core.h"
#include "epilogue/epilogue.h"
#include "operands/halo.h"

using namespace matrix_core;

constexpr int kGroups = HW_MERGED_GROUPS, kOutputs = kTileN / kGroups;  // of one group
constexpr int kRows = kWaveM / kSize, kCols = (kOutputs + kSize - 1) / kSize;

constexpr int kPieceBytes =
    kOutputs < kChunkElements ? kOutputs * kElementBytes : kChunkBytes;  // of one tap
using Inputs = Gather<kPieceBytes, true>;
using Weights = Gather<kPieceBytes, false, kOutputs>;
constexpr int kPieces = Inputs::kPieces;

// LDS starts with a pixel of zeros. Then come the taps' offsets, the weights and the halo.
constexpr int kOffsetsStart = kTileN * kElementBytes;

struct GroupsTile {
  static constexpr int kSlabCols = kTileN, kSlabsPerRow = 1, kSlabs = kRows, kSlabRowStep = kSize;
  static constexpr int kStagingStart = 0;

  const int wave = wave_id(), row = wave * kWaveM, col = 0;
  Sums sums[kGroups][kRows][kCols] = {};

  DEVICE int wave_in_workgroup() const { return wave; }

  DEVICE void unload(int slab, u32 lane, auto put) const {
    with_constant<0, kSlabs>(slab, [&]<int S>() {
      UNROLL for (int i = 0; i < kGroups * kCols; ++i) {
        UNROLL for (int slot = 0; slot < kSlots; slot += kRun) {
          const int c = i % kCols * kSize + sum_col(lane, slot);
          const auto run = ((const Vec<float, kRun>*)&sums[i / kCols][S][i % kCols])[slot / kRun];
          if (c < kOutputs) put(sum_row(lane, slot), i / kCols * kOutputs + c, run);
        }
      }
    });
  }
};

// For each piece of K, how far into a window it is. Pieces past the end get 0, for the zeros.
DEVICE void stage_offsets(const HaloConvArguments& arguments) {
  const auto& [depth, height, width] = arguments.geometry.axes;
  if (thread_id() < kOffsetsStart / 4) lds_write(4 * thread_id(), 0);
  ROLLED for (u32 piece = thread_id(); piece < arguments.row_pieces.value; piece += kThreads) {
    u32 y = piece;
    const u32 part = peel(y, arguments.tap_pieces), x = peel(y, width.filter);
    const u32 pixel =
        y * height.dilation.value * arguments.padded_width.value + x * width.dilation.value;
    const u32 offset = arguments.halo_start + pixel * arguments.pixel_bytes + part * kPieceBytes;
    lds_write<u32>(kOffsetsStart + 4 * piece, y < height.filter.value ? offset : 0);
  }
}

DEVICE void stage_weights(const HaloConvArguments& arguments, const Work& work, int tap_z) {
  const Problem& problem = arguments.problem;
  const Address weights = problem.b.data + work.batch * problem.b.batch_stride +
                          tap_z * arguments.plane_pieces * kPieceBytes;
  _Pragma("unroll 2") for (u32 i = thread_id(); i < kTileN * arguments.row_pieces.value;
                           i += kThreads) {
    u32 row = i;
    const u32 piece = peel(row, arguments.row_pieces);
    const bool inside = (piece < arguments.plane_pieces) & (work.col + int(row) < problem.n);
    copy_to_lds<kPieceBytes>(
        arguments.weights_start + row * arguments.row_bytes + piece * kPieceBytes,
        Guarded{inside, weights + (work.col + row) * problem.b.stride + piece * kPieceBytes});
  }
}

DEVICE void multiply_plane(GroupsTile& tile, const HaloConvArguments& arguments,
                           const u32 (&windows)[kRows][kPieces]) {
  const u32 lane = lane_id();
  ROLLED for (u32 first = 0; first < arguments.row_pieces.value; first += Inputs::kStepPieces) {
    u32 inputs[kRows][kPieces];
    UNROLL for (int p = 0; p < kPieces; ++p) {
      const u32 offset = lds_read<u32>(kOffsetsStart + 4 * (first + Inputs::k(lane, p)));
      UNROLL for (int i = 0; i < kRows; ++i) inputs[i][p] =
          opaque(offset ? windows[i][p] + offset : 0);
    }
    UNROLL for (int g = 0; g < kGroups; ++g) {
      Fragment a[kRows], b[kCols];
      UNROLL for (int i = 0; i < kRows; ++i) {
        a[i] = Inputs::read([&](int p) { return inputs[i][p] + g * kOutputs * kElementBytes; });
      }
      UNROLL for (int j = 0; j < kCols; ++j) {
        b[j] = Weights::read([&](int p) {
          const u32 row = g * kOutputs + j * kSize + Weights::row(lane, p) % kOutputs;
          return arguments.weights_start + row * arguments.row_bytes +
                 (first + Weights::k(lane, p)) * kPieceBytes;
        });
      }
      multiply<kRows, kCols, kOutputs>(tile.sums[g], a, b);
    }
  }
}

DEVICE void halo_conv(const HaloConvArguments& arguments) {
  const Problem& problem = arguments.problem;
  Work work{.problem = &problem, .rows_end = problem.m};
  u32 rest = workgroup_id();
  work.col = peel(rest, arguments.tiles_n) * kTileN;
  work.batch = peel(rest, arguments.batches);
  work.row = rest * kTileM;

  GroupsTile tile;
  const Halo halo(arguments, work.row, min(work.row + kTileM, problem.m) - 1);
  u32 windows[kRows][kPieces];
  UNROLL for (int i = 0; i < kRows; ++i) {
    UNROLL for (int p = 0; p < kPieces; ++p) {
      windows[i][p] = halo.offset_of(
          min(work.row + tile.row + i * kSize + Inputs::row(lane_id(), p), problem.m - 1));
    }
  }
  // Merged groups have as many inputs as outputs, so the tile's first column is its first input
  // too.
  const int first_input = kGroups > 1 ? work.col : 0;
  const Address input =
      problem.a.data + work.batch * problem.a.batch_stride + first_input * kElementBytes;
  stage_offsets(arguments);
  await_previous_kernel();
  ROLLED for (u32 tap_z = 0; tap_z < arguments.geometry.axes[0].filter.value; ++tap_z) {
    halo.fetch(input, (arguments.geometry.channels.value - first_input) / kChunkElements, tap_z);
    stage_weights(arguments, work, tap_z);
    await_copies();
    barrier();
    in_k_loop(true);
    multiply_plane(tile, arguments, windows);
    in_k_loop(false);
    barrier();
  }
  Epilogue<ImageRows>{arguments.program, {}, {arguments.geometry.pixels}}.store(tile, work);
}

KERNEL(HaloConvArguments, halo_conv)
