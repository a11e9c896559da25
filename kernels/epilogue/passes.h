// Hopper's way with the commonest programs: each step is one pass over all of a lane's sums, in the
// registers where they are.
//
// One or two warps to a scheduler cannot hide the branches and loads of a program that starts again
// for each slab. The host says which programs and tensors this takes.
#pragma once
#include "epilogue/footprint.h"
#include "epilogue/functions.h"

template <class Tile>
class InPasses {
  using Pair = Vec<float, 2>;
  using Place = Footprint<Tile>;
  static constexpr Type kMatrixType = kInput == Type::fp16 ? kInput : Type::bf16;

 public:
  DEVICE InPasses(const Tile& tile, const Work& work)
      : place_(tile, work), problem_(*work.problem) {}

  // Before the K loop. Returns the product of the numbers that the program starts by multiplying
  // by.
  DEVICE float prepare(const Program& program) const {
    const Passes passes = problem_.passes;
    if (passes.first_matrix) start_on(problem_.tensors[passes.first_matrix]);
    float factor = 1;
    ROLLED for (int s = 0; s < passes.scalings; ++s) {
      const Step step = program.steps[s];
      factor *= step.factor;
      if (Source(step.source) == Source::tensor)
        factor *= load<float>(place_.lines_of(problem_.tensors[step.position]).corner);
    }
    return factor;
  }

  DEVICE void run(Tile& tile, const Program& program, float factor) const {
    const Passes passes = problem_.passes;
    if (passes.scalings) each(tile, [&](float x) { return x * factor; });
    int started = passes.first_matrix;
    ROLLED for (int s = passes.scalings; s < program.length; ++s) {
      const Step step = program.steps[s];
      const Tensor& tensor = problem_.tensors[step.position];
      if (Source(step.source) != Source::tensor) {
        apply(tile, step);
      } else if (!tensor.col_stride) {
        by_row(tile, step, tensor);
      } else if (!tensor.row_stride) {
        by_column(tile, step, tensor);
      } else {
        if (!started) start_on(tensor);
        by_element(tile, step, tensor);
        started = 0;
      }
    }
  }

  DEVICE void store(const Tile& tile) const {
    const Place at = place_.afresh();
    const Tensor& out = problem_.tensors[0];
    const Lines to = at.lines_of(out);
    const Type type = Type(out.type);
    if (type == Type::fp32) return store_floats(tile, at, to);
    const bool in_vectors = out.vectors && at.cols % kVector == 0;
    Chunk fragments[Tile::kSlabs][Place::kCols / 16];
    const auto round = [&](bool to_bf16) {
      each_pair(
          [&](int s, int p) { fragments[s][p / 4][p % 4] = round_pair(tile.pair(s, p), to_bf16); });
    };
    type == Type::bf16 ? round(true) : round(false);
    const auto through_lds = [&](auto then) {
      UNROLL for (int s = 0; s < Tile::kSlabs; ++s) {
        UNROLL for (int f = 0; f < Place::fragments(s); ++f) at.write(s, f, fragments[s][f]);
        wave_barrier();
        then(s);
      }
    };
    if (in_vectors)
      through_lds([&](int s) { at.store_vectors(s, to); });
    else
      through_lds([&](int s) { at.store_elements(s, to); });
  }

 private:
  // Even pairs are in row lane / 4, and odd ones eight rows below.
  DEVICE static void each_pair(auto visit) {
    UNROLL for (int s = 0; s < Tile::kSlabs; ++s) {
      UNROLL for (int p = 0; p < 4 * Place::fragments(s); ++p) visit(s, p);
    }
  }

  DEVICE static void each(Tile& tile, auto function) {
    each_pair([&](int s, int p) {
      const Pair sums = tile.pair(s, p);
      tile.set_pair(s, p, {function(sums.x), function(sums.y)});
    });
  }

  DEVICE static float number_at(Address from, Type type) {
    const u32 raw = load_bytes(from, size_of(type));
    return type == Type::fp32 ? bits_as<float>(raw) : widened(raw, type).x;
  }

  DEVICE static Pair widened(u32 pair, Type type) {
    return widen(bits_as<Vec<u16, kVector>>(Chunk(pair)), type).s01;
  }

  DEVICE static void apply(Tile& tile, const Step& step) {
    const float number = step.factor;
    switch (Op(step.op)) {
      case Op::silu: return each(tile, [](float x) { return x * sigmoid(x); });
      case Op::gelu: return each(tile, [](float x) { return gelu(x); });
      case Op::gelu_tanh: return each(tile, [](float x) { return gelu_tanh(x); });
      case Op::max: return each(tile, [&](float x) { return larger(x, number); });
      case Op::min: return each(tile, [&](float x) { return smaller(x, number); });
      default:
        const bool adds = Op(step.op) == Op::add;
        return each(tile,
                    [&](float x) { return x * (adds ? 1 : number) + (adds ? number : -0.f); });
    }
  }

  // Lanes past an edge take the last row or column, and store nothing.
  DEVICE void by_row(Tile& tile, const Step& step, const Tensor& tensor) const {
    const Place at = place_.afresh();
    const Lines from = at.lines_of(tensor);
    const bool adds = Op(step.op) == Op::add;
    each_pair([&, values = Pair{}](int s, int p) mutable {
      if (p < 2 && !Place::first_col(s)) {
        const u32 r = min(Place::first_row(s) + at.lane / 4 + 8 * p, at.rows - 1);
        values[p] = step.factor * number_at(from.corner + u64(r) * from.stride, Type(tensor.type));
      }
      const float value = values[p % 2];
      tile.set_pair(s, p, tile.pair(s, p) * (adds ? 1 : value) + (adds ? value : -0.f));
    });
  }

  // Lane i loads a slab's columns 2i and 2i + 1 for the whole warp.
  DEVICE void by_column(Tile& tile, const Step& step, const Tensor& tensor) const {
    const Place at = place_.afresh();
    const Address first = at.lines_of(tensor).corner;
    float own[Tile::kSlabsPerRow][2];
    UNROLL for (int i = 0; i < 2 * Tile::kSlabsPerRow; ++i) {
      const u32 c = min(Place::first_col(i / 2) + 2 * at.lane + i % 2, at.cols - 1);
      own[i / 2][i % 2] =
          step.factor * number_at(first + u64(c) * u32(tensor.col_stride), Type(tensor.type));
    }
    const auto pass = [&](auto combine) {
      UNROLL for (int s = 0; s < Tile::kSlabsPerRow; ++s) {
        Pair values[Place::kCols / 8];
        UNROLL for (int i = 0; i < 4 * Place::fragments(s); ++i) {
          values[i / 2][i % 2] =
              bits_as<float>(from_lane(bits_as<u32>(own[s][i % 2]), i / 2 * 4 + at.lane % 4));
        }
        each_pair([&](int slab, int p) {
          if (slab % Tile::kSlabsPerRow == s)
            tile.set_pair(slab, p, combine(tile.pair(slab, p), values[p / 2]));
        });
      }
    };
    if (Op(step.op) == Op::multiply)
      pass([](Pair x, Pair y) { return x * y; });
    else
      pass([](Pair x, Pair y) { return x + y; });
  }

  DEVICE void start_on(const Tensor& matrix) const {
    const Place at = place_.afresh();
    UNROLL for (int s = 0; s < Place::kBuffers; ++s) at.fetch(s, at.lines_of(matrix));
  }

  DEVICE void by_element(Tile& tile, const Step& step, const Tensor& matrix) const {
    const Place at = place_.afresh();
    const Lines from = at.lines_of(matrix);
    UNROLL for (int s = 0; s < Tile::kSlabs; ++s) {
      await_copy_batches<Place::kBuffers - 1>();
      wave_barrier();
      Chunk fragments[Place::kCols / 16];
      UNROLL for (int f = 0; f < Place::fragments(s); ++f) fragments[f] = at.read(s, f);
      wave_barrier();
      at.fetch(s + Place::kBuffers, from);
      const auto pass = [&](auto combine) {
        UNROLL for (int p = 0; p < 4 * Place::fragments(s); ++p) {
          tile.set_pair(s, p,
                        combine(tile.pair(s, p), widened(fragments[p / 4][p % 4], kMatrixType)));
        }
      };
      if (Op(step.op) == Op::multiply)
        pass([](Pair x, Pair y) { return x * y; });  // the host allows no factor here
      else
        pass([&](Pair x, Pair y) { return x + step.factor * y; });
    }
  }

  DEVICE static void store_floats(const Tile& tile, const Place& at, Lines to) {
    each_pair([&](int s, int p) {
      const int r = Place::first_row(s) + at.lane / 4 + p % 2 * 8, c = at.lane % 4 * 2,
                further = Place::first_col(s) + p / 2 * 8;
      store_if(r < at.rows && c < at.cols - further,
               to.corner + c * 4 + u64(u32(r)) * to.stride + further * 4, tile.pair(s, p));
    });
  }

  const Place place_;
  const Problem& problem_;
};
