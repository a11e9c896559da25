// From accumulators to the output. Each wave works alone, on one slab at a time.
//
// Matrix instructions leave sums in an order that stores badly, so a slab goes through LDS and
// comes back as runs of neighbouring columns. The loop over slabs stays rolled: this is most of a
// kernel's code, and it is there once.
#pragma once
#include "epilogue/partials.h"
#include "epilogue/program.h"
#include "epilogue/slab.h"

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

template <class Rows>
struct Epilogue {
  const Program& program;
  const Reduction& reduction;
  Rows row_of;

  template <class Tile>
  DEVICE void finish(Tile& tile, Work work) const {
    if (reduce(tile, work)) store(tile, work);
  }

  // Returns whether this wave has sums to store, and points `work` at their batch of the output.
  template <class Tile>
  DEVICE bool reduce(Tile& tile, Work& work) const {
    if (work.row + tile.row >= work.rows_end || work.col + tile.col >= work.problem->n)
      return false;
    if (reduction.in_second_pass) work.batch = work.batch * work.contributors + work.rank;
    const bool apart = reduction.in_second_pass || program.adds_atomically;
    Partials<Tile> partials(reduction, work, tile.wave, opaque(thread_id()) % u32(kWave));
    return apart || partials.reduce(tile);
  }

  template <class Tile>
  DEVICE void store(const Tile& tile, const Work& work) const {
    const u32 lane = opaque(thread_id()) % u32(kWave);
    const auto slab_at = [&](u32 index) { return slab_of(tile, work, lane, index); };
    // The first slab is staged ahead of the loop, which can then use its registers.
    slab_at(0).fill(tile, 0);
    ROLLED for (int s = 0;;) {
      Slab<Tile> slab = slab_at(s);
      slab.lane = opaque(lane) % u32(kWave);
      if (slab.rows > 0 && slab.cols > 0) write(slab, work);
      if (++s == Tile::kSlabs) break;
      slab.fill(tile, max(s, 1));
    }
  }

 private:
  template <class Tile>
  DEVICE static Slab<Tile> slab_of(const Tile& tile, const Work& work, u32 lane, u32 index) {
    const int row = work.row + tile.row + index / Tile::kSlabsPerRow * Tile::kSlabRowStep;
    const int before = index % Tile::kSlabsPerRow * Tile::kSlabCols,
              col = work.col + tile.col + before, cols = work.problem->n - col;
    const int staging = Tile::kStagingStart + tile.wave_in_workgroup() * Slab<Tile>::kBytes;
    return {staging,
            lane,
            row,
            col,
            work.rows_end - row,
            kWaveN % Tile::kSlabCols ? min(cols, kWaveN - before) : cols};
  }

  template <class Tile>
  DEVICE void write(const Slab<Tile>& slab, const Work& work) const {
    constexpr int kVectors = Slab<Tile>::kVectors;
    const Tensor* tensors = work.problem->tensors;
    const Tensor& out = tensors[0];
    Values<kVectors> values = slab.read();
    Patch<kVectors> patch{.batch = u32(work.batch),
                          .col = slab.col + slab.lane_col(),
                          .cols = min(slab.cols - slab.lane_col(), kVector)};
    UNROLL for (int v = 0; v < kVectors; ++v) {
      patch.rows[v] = row_of(slab.row + min(slab.lane_row(v), slab.rows - 1));
      if (kInput == Type::int8 && Type(out.type) != Type::int32) {
        values.vector[v] = convert<float>(bits_as<Vec<int, kVector>>(values.vector[v]));
      }
    }
    if (!work.zeroed)
      run_program(program, tensors, patch, slab.lane_inside(), slab.staging, slab.lane, values);
    if (out.vectors && (slab.cols >= slab.kCols || slab.cols % kVector == 0)) {
      patch.write_vectors(out, values,
                          [&](int v) { return slab.lane_row(v) < slab.rows && patch.cols > 0; });
    } else {
      slab.write(values);
      write_elements(slab, work, out);
    }
  }

  // For odd strides, bytes and atomics. Neighbouring lanes still write neighbouring addresses.
  template <class Tile>
  DEVICE void write_elements(const Slab<Tile>& slab, const Work& work, const Tensor& out) const {
    const bool down = out.row_stride == size_of(Type(out.type)) && out.col_stride != out.row_stride;
    ROLLED for (u32 first = 0; first < slab.kRows * slab.kCols; first += kWave) {
      const u32 i = first + slab.lane;
      const int r = down ? i % slab.kRows : i / slab.kCols,
                c = down ? i / slab.kRows : i % slab.kCols;
      if (r < slab.rows && c < slab.cols) {
        const Address to = address_of(out, work.batch, row_of(slab.row + r), slab.col + c);
        const float value = lds_read<float>(slab.offset(r, c));
        if (program.adds_atomically)
          atomic_add(to, value);
        else
          write_element(to, Type(out.type), value);
      }
      reconverge();
    }
    wave_barrier();
  }
};
