// AMD's way through a kernel: every wave loads, multiplies and stores.
#pragma once
#include "operands/strided.h"
#include "pipelines/double_buffer.h"
#include "pipelines/single_buffer.h"

template <int PieceBytes>
using ShareOfA = TileShare<kTileM, kAAlongK, kThreads, PieceBytes>;
using ShareOfB = TileShare<kTileN, kBAlongK, kThreads>;

DEVICE auto strided_a(const Work& work, u32 thread) {
  return Strided<ShareOfA<kChunkBytes>>(panel_of_a(work), {thread});
}

template <class Partitioner, class OperandA, class Epilogue>
DEVICE void run(Partitioner partitioner, OperandA operand_a, const Epilogue& epilogue) {
  for (Work work; partitioner.next(work);) {
    WaveTile tile(wave_id());
    if (work.begin < work.end) {
      const u32 thread = opaque(thread_id()) % u32(kThreads);
      const auto a = operand_a(work, thread);
      const Strided<ShareOfB> b(panel_of_b(work), {thread});
      in_k_loop(true);
      tile.hold();
      HW_PIPELINE(tile, Feed(a, b, work, tile, thread), work.end - work.begin);
      tile.hold();
      in_k_loop(false);
      barrier();
    }
    if constexpr (WaveTile::kFillsAccumulators) {
      ROLLED for (int index = 0; index < WaveTile::kParts; ++index) {
        auto part = tile.copy_of_part(index);
        epilogue.finish(part, work);
      }
    } else {
      epilogue.finish(tile, work);
    }
    barrier();
  }
}
