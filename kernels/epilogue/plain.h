// The commonest output, a product times a number, without the program's loop.
//
// It is for Hopper, where so few warps run that every branch and every trip through LDS shows.
// Sums are rounded where they are, and go through LDS at half the size; fp32 skips LDS altogether.
#pragma once
#include "epilogue/slab.h"
#include "partitioners/work.h"

// What a program's first steps multiply every sum by: numbers, some of them fp32 in memory.
DEVICE float common_factor(const Program& program, int steps, const Work& work) {
  float factor = 1;
  ROLLED for (int s = 0; s < steps; ++s) {
    const Step step = program.steps[s];
    const Tensor& tensor = work.problem->tensors[step.position];
    factor *= step.factor;
    if (Source(step.source) == Source::tensor && !(tensor.row_stride | tensor.col_stride))
      factor *= load<float>(address_of(tensor, work.batch, {}, 0));
  }
  return factor;
}

template <Type Out, class Tile>
DEVICE void stage_rounded(const Tile& tile, const Slab<Tile>& slab, int index, float factor,
                          auto offset) {
  tile.unload(index, slab.lane, [&](int r, int c, auto sums) {
    lds_write(offset(r, c), round_pair(sums * factor, Out == Type::bf16));
  });
}

// `row_address(r)` is where the slab's row r starts in the output.
template <class Tile>
DEVICE void write_plain(const Tile& tile, const Slab<Tile>& slab, int index, float factor,
                        const Tensor& out, auto row_address) {
  constexpr u32 kCols = Tile::kSlabCols, kChunks = kCols / kVector;
  const auto offset = [&](u32 r, u32 c) {
    return slab.staging + r * kCols * 2 + (c * 2 ^ r / (8 / kChunks) % kChunks * kChunkBytes);
  };
  if (Type(out.type) == Type::fp32) {
    return tile.unload(index, slab.lane, [&](int r, int c, auto sums) {
      store_if(r < slab.rows && c < slab.cols, row_address(r) + c * 4, sums * factor);
    });
  }
  if (Type(out.type) == Type::bf16)
    stage_rounded<Type::bf16>(tile, slab, index, factor, offset);
  else
    stage_rounded<Type::fp16>(tile, slab, index, factor, offset);
  wave_barrier();
  if (out.vectors && (slab.cols >= int(kCols) || slab.cols % kVector == 0)) {
    UNROLL for (int v = 0; v < slab.kVectors; ++v) {
      const int r = slab.lane_row(v), c = slab.lane_col();
      const Chunk chunk = lds_read<Chunk>(offset(r, c));
      store_if(r < slab.rows && c < slab.cols, row_address(r) + c * 2, chunk);
    }
  } else {
    _Pragma("unroll 8") for (int r = 0; r < slab.kRows; ++r) {
      UNROLL for (u32 first = 0; first < kCols; first += kWave) {
        const int c = first + slab.lane;
        store_if(r < slab.rows && c < slab.cols, row_address(r) + c * 2,
                 lds_read<u16>(offset(r, c)));
      }
    }
  }
  wave_barrier();
}
