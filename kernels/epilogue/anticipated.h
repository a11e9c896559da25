// The end of a tile on Hopper. Its operands are asked for before the K loop, and it is finished in
// passes if the host allows.
#pragma once
#include "epilogue/passes.h"

template <class Tile, class Epilogue>
class Anticipated {
 public:
  // Starts the output-shaped operands on their way to L2, which need not wait for any writer.
  DEVICE Anticipated(const Epilogue& epilogue, const Tile& tile, const Work& work)
      : epilogue_(epilogue), work_(work) {
    using Place = Footprint<Tile>;
    ROLLED for (u32 rest = epilogue.program.streamed_tensors; rest; rest &= rest - 1) {
      const Tensor& tensor = work.problem->tensors[__builtin_ctz(rest)];
      ROLLED for (u32 line = lane_id(); line < 16 * Tile::kSlabs; line += kWave) {
        const int row = work.row + tile.row + Place::first_row(line / 16) + line % 16,
                  col = work.col + Place::first_col(line / 16);
        prefetch(address_of(tensor, work.batch, epilogue.row_of(min(row, work.rows_end - 1)),
                            min(col, work.problem->n - 1)));
      }
    }
  }

  DEVICE void prepare(const Tile& tile) {
    await_copies();  // of a tile whose output fell to another worker
    wave_barrier();
    if (in_passes()) factor_ = InPasses<Tile>(tile, work_).prepare(epilogue_.program);
  }

  DEVICE void finish(Tile& tile) {
    if (!epilogue_.reduce(tile, work_)) return;
    if (!in_passes()) return epilogue_.store(tile, work_);
    const InPasses<Tile> passes(tile, work_);
    if (epilogue_.program.length) passes.run(tile, epilogue_.program, factor_);
    passes.store(tile);
  }

 private:
  DEVICE bool in_passes() const {
    return kInput != Type::int8 && work_.problem->passes.taken && !work_.zeroed;
  }

  const Epilogue& epilogue_;
  Work work_;
  float factor_ = 1;
};
