// The commonest programs as one fixed chain of optional stages, for Hopper.
//
// Two warps to a scheduler cannot hide the loads of a program's steps. Here each operand is loaded
// a slab ahead, into the registers that the slab before has just finished with.
#pragma once
#include "epilogue/functions.h"
#include "epilogue/slab.h"
#include "partitioners/work.h"

template <class Tile>
class ChainedOutput {
  static constexpr int kVectors = Slab<Tile>::kVectors;

 public:
  DEVICE ChainedOutput(const Work& work, float factor, const Slab<Tile>& first)
      : work_(work), chain_(work.problem->chain), factor_(factor) {
    load_vectors(first);
    load_matrix(first);
  }

  DEVICE void write(const Slab<Tile>& slab, const Slab<Tile>& next) {
    values_ = slab.read();
    scale_and_bias();
    load_vectors(next);
    if (chain_.matrix && chain_.matrix_comes_first) apply_matrix(next);
    activate();
    if (chain_.matrix && !chain_.matrix_comes_first) apply_matrix(next);
    with_type(out_, [&](Type type) {
      UNROLL for (int v = 0; v < kVectors; ++v) {
        store_if(slab.lane_row(v) < slab.rows && slab.lane_col() < slab.cols,
                 address(out_, slab, v), bits_as<Chunk>(round_to_16_bits(values_.vector[v], type)));
      }
    });
  }

 private:
  struct Operand {
    Address start;
    u32 row_stride;
    Type type;
  };

  DEVICE Operand operand(int position) const {
    const Tensor& tensor = work_.problem->tensors[position];
    return {address_of(tensor, work_.batch, {}, 0), u32(tensor.row_stride), Type(tensor.type)};
  }

  // Lanes past an edge take the last row or vector, and store nothing.
  DEVICE u32 row(const Slab<Tile>& slab, int v) const {
    return min(slab.row + slab.lane_row(v), work_.rows_end - 1);
  }
  DEVICE u64 col(const Slab<Tile>& slab) const {
    return u32(min(slab.col + slab.lane_col(), work_.problem->n - kVector));
  }
  DEVICE Address address(const Operand& matrix, const Slab<Tile>& slab, int v) const {
    return matrix.start + col(slab) * sizeof(u16) + u64(row(slab, v)) * matrix.row_stride;
  }

  DEVICE static void with_type(const Operand& of, auto body) {
    of.type == Type::fp16 ? body(Type::fp16) : body(Type::bf16);
  }

  DEVICE void each(auto function) {
    UNROLL for (Floats& vector : values_.vector) {
      UNROLL for (int i = 0; i < kVector; ++i) vector[i] = function(float(vector[i]));
    }
  }

  DEVICE void load_vectors(const Slab<Tile>& slab) {
    using Four = Vec<float, 4>;
    const auto load_floats = [&](Floats& into, Address start) {
      into.lo = load<Four>(start + col(slab) * sizeof(float));
      into.hi = load<Four>(start + col(slab) * sizeof(float) + sizeof(Four));
    };
    if (chain_.row_scales) {
      UNROLL for (int v = 0; v < kVectors; ++v) row_scale_[v] =
          load<float>(row_scales_.start + u64(row(slab, v)) * row_scales_.row_stride);
    }
    if (chain_.col_scales) load_floats(col_scale_, col_scales_.start);
    if (chain_.bias && biases_.type == Type::fp32)
      load_floats(bias_, biases_.start);
    else if (chain_.bias)
      bias_.lo = load<Four>(biases_.start + col(slab) * sizeof(u16));
  }

  DEVICE void load_matrix(const Slab<Tile>& slab) {
    UNROLL for (int v = 0; chain_.matrix && v < kVectors; ++v) {
      elements_[v] = load<Vec<u16, kVector>>(address(matrix_, slab, v));
    }
  }

  DEVICE void scale_and_bias() {
    Floats bias = -0.f;
    if (chain_.bias) {
      bias = chain_.bias_factor * (biases_.type == Type::fp32
                                       ? bias_
                                       : widen(bits_as<Vec<u16, kVector>>(bias_.lo), biases_.type));
    }
    if (chain_.col_scales) {
      UNROLL for (Floats& vector : values_.vector) vector *= col_scale_;
    }
    UNROLL for (int v = 0; v < kVectors; ++v) {
      const float scale = chain_.row_scales ? factor_ * row_scale_[v] : factor_;
      values_.vector[v] = values_.vector[v] * scale + bias;
    }
  }

  DEVICE void apply_matrix(const Slab<Tile>& next) {
    with_type(matrix_, [&](Type type) {
      const auto combine = [&](auto how) {
        UNROLL for (int v = 0; v < kVectors; ++v) how(values_.vector[v], widen(elements_[v], type));
      };
      if (chain_.matrix_multiplies)
        combine([](Floats& x, Floats y) { x *= y; });
      else
        combine([&](Floats& x, Floats y) { x += chain_.matrix_factor * y; });
    });
    load_matrix(next);
  }

  DEVICE void activate() {
    const Op op = Op(chain_.activation);
    if (op == Op::silu) each([](float x) { return x * sigmoid(x); });
    if (op == Op::gelu) each([](float x) { return gelu(x); });
    if (op == Op::gelu_tanh) each([](float x) { return gelu_tanh(x); });
    if (chain_.has_floor) each([&](float x) { return maximum(x, chain_.floor); });
    if (chain_.has_ceiling) each([&](float x) { return minimum(x, chain_.ceiling); });
  }

  const Work& work_;
  const Chain chain_;
  const float factor_;
  const Operand out_ = operand(0), matrix_ = operand(chain_.matrix), biases_ = operand(chain_.bias),
                row_scales_ = operand(chain_.row_scales), col_scales_ = operand(chain_.col_scales);
  Values<kVectors> values_;
  Vec<u16, kVector> elements_[kVectors] = {};
  Floats bias_ = 0, col_scale_ = 0;  // a 16-bit bias is kept as it was loaded
  float row_scale_[kVectors] = {};
};
