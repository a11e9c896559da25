// The commonest programs as one fixed chain of optional stages, for Hopper.
//
// One or two warps to a scheduler hide neither the loads of a program's steps nor its misses in the
// instruction cache. So this works on the sums where they are, in one short loop over the slabs,
// and asks for each operand a slab or two ahead.
#pragma once
#include "epilogue/functions.h"
#include "epilogue/narrow_slabs.h"
#include "partitioners/work.h"

template <class Tile>
class ChainedOutput {
  static constexpr int kPairs = Tile::kSlabCols / 4;
  using Pair = Vec<float, 2>;

 public:
  DEVICE ChainedOutput(const Tile& tile, const Work& work)
      : problem_(*work.problem),
 batch_(work.batch), col_(work.col), staging_(Tile::kStagingStart + tile.wave_in_workgroup() * Slab<Tile>::kBytes),
        chain_(work.problem->chain),
        lane_(opaque(thread_id()) % u32(kWave)),
        row_(work.row + tile.row),
        rows_(work.rows_end - row_),
        cols_(min(work.problem->n - work.col, kWaveN)) {}

  // Before the K loop.
  DEVICE void prepare() const {
    if (!chain_.matrix) return;
    const Rows16 matrix = rows_of(chain_.matrix);
    ROLLED for (int s = 0; s < 2; ++s) slab(s).fetch(matrix);
  }

  DEVICE void write(const Tile& tile, float factor) {
    const Tensor& out = tensor(0);
    const Rows16 to = rows_of(0), matrix = rows_of(chain_.matrix);
    const Type out_type = Type(out.type), matrix_type = Type(tensor(chain_.matrix).type);
    const bool in_vectors = out.vectors && cols_ % kVector == 0;
    Vector row_scales = vector(chain_.row_scales, true), col_scales = vector(chain_.col_scales),
           bias = vector(chain_.bias);
    const auto load_vectors = [&](int s) {
      if (!(chain_.row_scales | chain_.col_scales | chain_.bias)) return;
      const Slab<Tile> at = slab(s).slab;
      row_scales.start(at.row + lane_ / 4, 8, rows_);
      col_scales.start(at.col + 2 * lane_, 1, cols_);
      bias.start(at.col + 2 * lane_, 1, cols_);
    };

    load_vectors(0);
    ROLLED for (int s = 0; s < Tile::kSlabs; ++s) {
      const NarrowSlab<Tile> here = slab(s);
      const Pair scales = chain_.row_scales ? factor * row_scales.values() : factor;
      UNROLL for (Pair& pair : pairs_) pair = 0;
      tile.each_pair(s, [&](int p, Pair sums) { pairs_[p] = sums * scales[p % 2]; });
      if (chain_.col_scales) by_column(col_scales.values(), [](Pair x, Pair y) { return x * y; });
      if (chain_.bias)
        by_column(chain_.bias_factor * bias.values(), [](Pair x, Pair y) { return x + y; });
      load_vectors(s + 1);
      if (chain_.matrix && chain_.matrix_comes_first) apply_matrix(here, matrix_type);
      if (chain_.activation | chain_.has_floor | chain_.has_ceiling) activate();
      if (chain_.matrix && !chain_.matrix_comes_first) apply_matrix(here, matrix_type);

      if (out_type == Type::fp32)
        store_floats(here.slab, to);
      else
        store_rounded(here, to, out_type, in_vectors);
      wave_barrier();
      if (chain_.matrix) slab(s + 2).fetch(matrix);
    }
  }

 private:
  // One value for each row or column. A lane loads two of them, and past the edge takes the last.
  struct Vector {
    Address first;
    u32 stride;
    Type type;
    int bytes;
    u32 raw[2] = {};

    DEVICE void start(int index, int apart, int count) {
      UNROLL for (int i = 0; i < 2; ++i)
          start_load(raw[i], first + u64(u32(min(index + i * apart, count - 1))) * stride, bytes);
    }

    DEVICE Pair values() const {
      return bytes == 4 ? Pair{bits_as<float>(raw[0]), bits_as<float>(raw[1])} : widened(halves_of(raw[0], raw[1], false), type);
    }
  };

  DEVICE static Pair widened(u32 pair, Type type) {
    return widen(bits_as<Vec<u16, kVector>>(Chunk(pair)), type).s01;
  }

  DEVICE const Tensor& tensor(int position) const { return problem_.tensors[position]; }

  DEVICE Rows16 rows_of(int position) const {
    return {address_of(tensor(position), batch_, {0, u32(row_)}, col_),
            u32(tensor(position).row_stride)};
  }

  DEVICE Vector vector(int position, bool by_row = false) const {
    if (!position) return {};
    const Tensor& from = tensor(position);
    return {rows_of(position).corner, u32(by_row ? from.row_stride : from.col_stride),
            Type(from.type), size_of(Type(from.type))};
  }

  // Slabs past the last have no rows.
  DEVICE NarrowSlab<Tile> slab(u32 index) const {
    const int row = index / Tile::kSlabsPerRow * Tile::kSlabRowStep,
              col = index % Tile::kSlabsPerRow * Tile::kSlabCols;
    const int staging = staging_ + index % 2 * Slab<Tile>::kBytes / 2;
    return {{staging, lane_, row, col, index < Tile::kSlabs ? rows_ - row : 0, cols_ - col}};
  }

  DEVICE void each(auto function) {
    UNROLL for (Pair& pair : pairs_) pair = {function(pair.x), function(pair.y)};
  }

  // Lane i has the values of the slab's columns 2i and 2i + 1.
  DEVICE void by_column(Pair own, auto combine) {
    UNROLL for (int p = 0; p < kPairs; p += 2) {
      const auto from = [&](float value) {
        return bits_as<float>(from_lane(bits_as<u32>(value), 2 * p + lane_ % 4));
      };
      const Pair values{from(own.x), from(own.y)};
      pairs_[p] = combine(pairs_[p], values);
      pairs_[p + 1] = combine(pairs_[p + 1], values);
    }
  }

  DEVICE static void with_16_bits(Type type, auto body) {
    type == Type::fp16 ? body(Type::fp16) : body(Type::bf16);
  }

  DEVICE void apply_matrix(const NarrowSlab<Tile>& staged, Type stored) {
    await_copy_batches<1>();
    wave_barrier();
    Chunk fragments[kPairs / 4];
    UNROLL for (int f = 0; f < kPairs / 4; ++f) fragments[f] = staged.read(f);
    with_16_bits(stored, [&](Type type) {
      const auto apply = [&](auto combine) {
        UNROLL for (int p = 0; p < kPairs; ++p) pairs_[p] =
            combine(pairs_[p], widened(fragments[p / 4][p % 4], type));
      };
      if (chain_.matrix_multiplies)
        apply([](Pair x, Pair y) { return x * y; });
      else
        apply([&](Pair x, Pair y) { return x + chain_.matrix_factor * y; });
    });
  }

  DEVICE void activate() {
    const Op op = Op(chain_.activation);
    if (op == Op::silu) each([](float x) { return x * sigmoid(x); });
    if (op == Op::gelu) each([](float x) { return gelu(x); });
    if (op == Op::gelu_tanh) each([](float x) { return gelu_tanh(x); });
    if (chain_.has_floor) each([&](float x) { return maximum(x, chain_.floor); });
    if (chain_.has_ceiling) each([&](float x) { return minimum(x, chain_.ceiling); });
  }

  DEVICE void store_floats(const Slab<Tile>& slab, Rows16 to) const {
    UNROLL for (int p = 0; p < kPairs; ++p) {
      const int r = lane_ / 4 + p % 2 * 8, c = lane_ % 4 * 2, further = p / 2 * 8;
      store_if(r < slab.rows && c < slab.cols - further,
               to.corner + u64(u32(slab.row + r)) * to.stride + u32(slab.col + c) * 4 + further * 4,
               pairs_[p]);
    }
  }

  DEVICE void store_rounded(const NarrowSlab<Tile>& staged, Rows16 to, Type stored,
                            bool in_vectors) const {
    with_16_bits(stored, [&](Type type) {
      UNROLL for (int f = 0; f < kPairs / 4; ++f) {
        Chunk fragment;
        UNROLL for (int i = 0; i < 4; ++i) fragment[i] =
            round_pair(pairs_[4 * f + i], type == Type::bf16);
        staged.write(f, fragment);
      }
    });
    wave_barrier();
    if (in_vectors) [[likely]]
      staged.store_vectors(to);
    else
      staged.store_elements(to);
  }

  const Problem& problem_;
 const int batch_, col_, staging_;
  const Chain chain_;
  const u32 lane_;
  const int row_, rows_, cols_;  // of this warp's part, and how many of them are inside the output
  Pair pairs_[kPairs];           // even ones are in row lane / 4, and odd ones eight rows below
};
