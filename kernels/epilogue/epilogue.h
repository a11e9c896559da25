// From accumulators to the output. Each wave works alone, on one slab of 16 rows at a time.
//
// Matrix instructions leave sums in an order that stores badly, so a slab goes through LDS, in
// fp32, and comes back as runs of neighbouring columns. The loop over slabs stays rolled: this is
// most of a kernel's code, and it is there once.
#pragma once
#include "epilogue/partials.h"
#include "epilogue/program.h"

struct MatrixRows {
  DEVICE Row operator()(u32 row) const { return {0, row}; }
};

struct ImageRows {
  const Divisor& pixels;
  DEVICE Row operator()(u32 row) const {
    const u32 pixel = peel(row, pixels);
    return {row, pixel};
  }
};

template <class Tile>
struct Slab {
  static constexpr int kRows = 16, kCols = Tile::kSlabCols, kVectors = Tile::kLaneVectors;
  static constexpr u32 kLanesPerRow = kCols / kVector;

  int staging;  // this wave's part of LDS
  u32 lane;
  int row, col;    // in the output
  int rows, cols;  // how many are inside it; either may be more than the slab has

  DEVICE int lane_row(int v) const { return lane / kLanesPerRow + v * (kWave / kLanesPerRow); }
  DEVICE int lane_col() const { return lane % kLanesPerRow * kVector; }
  DEVICE bool lane_inside() const { return lane_row(0) < rows && lane_col() < cols; }

  // Chunks are swizzled by row, so that neither side has bank conflicts.
  DEVICE int offset(u32 r, u32 c) const {
    const u32 twist = kVectors == 1 ? r / (32 / kCols) : r * 2 + r % 2;
    return staging + ((r * kCols + c) * 4 ^ twist % (kCols / 4) * kChunkBytes);
  }

  DEVICE Values<kVectors> read() const {
    Values<kVectors> values;
    wave_barrier();
    UNROLL for (int v = 0; v < kVectors; ++v) {
      values.vector[v].lo = lds_read<Vec<float, 4>>(offset(lane_row(v), lane_col()));
      values.vector[v].hi = lds_read<Vec<float, 4>>(offset(lane_row(v), lane_col() + 4));
    }
    wave_barrier();
    return values;
  }

  DEVICE void write(const Values<kVectors>& values) const {
    wave_barrier();
    UNROLL for (int v = 0; v < kVectors; ++v) {
      lds_write<Vec<float, 4>>(offset(lane_row(v), lane_col()), values.vector[v].lo);
      lds_write<Vec<float, 4>>(offset(lane_row(v), lane_col() + 4), values.vector[v].hi);
    }
    wave_barrier();
  }
};

template <class Rows>
struct Epilogue {
  const Program& program;
  const Reduction& reduction;
  Rows row_of;

  // Before the K loop: starts this wave's part of each output-shaped operand on its way to L2.
  template <class Tile>
  DEVICE void prepare(const Tile& tile, const Work& work) const {
    constexpr int kRows = Tile::kSlabs / Tile::kSlabsPerRow * 16, kLineBytes = 128;
    ROLLED for (u32 rest = program.streamed_tensors; rest; rest &= rest - 1) {
      const Tensor& tensor = work.problem->tensors[__builtin_ctz(rest)];
      const int line_cols = kLineBytes / size_of(Type(tensor.type));
      ROLLED for (u32 i = lane_id(); i / kRows * line_cols < kWaveN; i += kWave) {
        const int row = work.row + tile.row + i % kRows / 16 * Tile::kSlabRowStep + i % 16;
        const int col = work.col + tile.col + i / kRows * line_cols;
        if (row >= work.rows_end || col >= work.problem->n) continue;
        prefetch(address_of(tensor, work.batch, row_of(row), col));
      }
    }
  }

  template <class Tile>
  DEVICE void finish(const Tile& tile, const Work& work) const {
    constexpr int kVectors = Tile::kLaneVectors;
    const int row = work.row + tile.row, col = work.col + tile.col, n = work.problem->n;
    if (row >= work.rows_end || col >= n) return;
    const u32 lane = opaque(thread_id()) % u32(kWave);
    const int staging = wave_slots<kVectors>(Tile::kStagingStart, tile.wave_in_workgroup());

    Partials<Tile> partials(reduction, work, tile.wave, lane);
    for (;;) {
      const bool final = partials.complete() || program.adds_atomically;
      ROLLED for (int s = 0; s < Tile::kSlabs; ++s) {
        Slab<Tile> slab{staging, lane, row + s / Tile::kSlabsPerRow * Tile::kSlabRowStep,
                        col + s % Tile::kSlabsPerRow * Tile::kSlabCols};
        slab.rows = work.rows_end - slab.row;
        slab.cols = n - slab.col;
        if (slab.rows <= 0 || slab.cols <= 0) continue;

        Values<kVectors> values{};
        if (partials.in_registers()) {
          tile.unload(s, lane,
                      [&](int r, int c, auto sums) { lds_write(slab.offset(r, c), sums); });
          values = slab.read();
        } else if (slab.lane_inside()) {
          values = partials.sum(s);
        }
        if (final)
          write(slab, work, values);
        else if (slab.lane_inside())
          partials.store(s, values);
      }
      if (final || !partials.arrive()) return;
    }
  }

 private:
  template <class Tile, int Vectors>
  DEVICE void write(const Slab<Tile>& slab, const Work& work, Values<Vectors> values) const {
    const Tensor* tensors = work.problem->tensors;
    const Tensor& out = tensors[0];
    const bool in_vectors = out.vectors && (slab.cols >= slab.kCols || slab.cols % kVector == 0);
    if (slab.lane_inside()) {
      Patch<Vectors> patch{.batch = u32(work.batch),
                           .col = slab.col + slab.lane_col(),
                           .cols = min(slab.cols - slab.lane_col(), kVector)};
      UNROLL for (int v = 0; v < Vectors; ++v) {
        patch.rows[v] = row_of(slab.row + min(slab.lane_row(v), slab.rows - 1));
        if (kInput == Type::int8 && Type(out.type) != Type::int32) {
          values.vector[v] = convert<float>(bits_as<Vec<int, kVector>>(values.vector[v]));
        }
      }
      if (!work.zeroed) {
        run_program(program, tensors, patch, slab.staging + slab.lane * kChunkBytes, values);
      }
      UNROLL for (int v = 0; v < Vectors; ++v) {
        if (in_vectors && slab.lane_row(v) < slab.rows)
          patch.write_vector(out, v, values.vector[v]);
      }
    }
    if (!in_vectors) {
      slab.write(values);
      write_elements(slab, work, out);
    }
    wave_barrier();
  }

  // For odd strides, bytes and atomics. Neighbouring lanes still write neighbouring addresses.
  template <class Tile>
  DEVICE void write_elements(const Slab<Tile>& slab, const Work& work, const Tensor& out) const {
    const bool down = out.row_stride == size_of(Type(out.type)) && out.col_stride != out.row_stride;
    ROLLED for (u32 i = slab.lane; i < slab.kRows * slab.kCols; i += kWave) {
      const int r = down ? i % slab.kRows : i / slab.kCols,
                c = down ? i / slab.kRows : i % slab.kCols;
      if (r >= slab.rows || c >= slab.cols) continue;
      const Address to = address_of(out, work.batch, row_of(slab.row + r), slab.col + c);
      const float value = lds_read<float>(slab.offset(r, c));
      if (program.adds_atomically)
        atomic_add(to, value);
      else
        write_element(to, Type(out.type), value);
    }
  }
};
