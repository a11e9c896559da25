// Runs a program: alpha, scales, C and the fusion, as steps that the host compiled.
#pragma once
#include "epilogue/functions.h"
#include "epilogue/patch.h"

// Where a program keeps intermediate values. A wave has LDS for one value of each lane, so a
// program that needs more runs in several turns, each with a part of the lanes.
template <int Vectors>
struct Slots {
  static constexpr int kWaveBytes = Vectors * sizeof(Floats) * kWave;

  int start, stride;  // of this lane's chunks

  DEVICE Values<Vectors> get(int slot) const {
    Values<Vectors> values;
    UNROLL for (int v = 0; v < Vectors; ++v) {
      values.vector[v].lo = lds_read<Vec<float, 4>>(offset(slot, 2 * v));
      values.vector[v].hi = lds_read<Vec<float, 4>>(offset(slot, 2 * v + 1));
    }
    return values;
  }

  DEVICE void set(int slot, const Values<Vectors>& values) const {
    UNROLL for (int v = 0; v < Vectors; ++v) {
      lds_write<Vec<float, 4>>(offset(slot, 2 * v), values.vector[v].lo);
      lds_write<Vec<float, 4>>(offset(slot, 2 * v + 1), values.vector[v].hi);
    }
  }

  DEVICE int offset(int slot, int chunk) const {
    return start + (slot * 2 * Vectors + chunk) * stride;
  }
};

template <int Vectors>
DEVICE void run_steps(const Program& program, const Tensor* tensors, const Patch<Vectors>& patch,
                      Slots<Vectors> slots, Values<Vectors>& values) {
#define EACH(expression)                     \
  UNROLL for (int v = 0; v < Vectors; ++v) { \
    Floats& x = values.vector[v];            \
    x = expression;                          \
  }                                          \
  break

  ROLLED for (int s = 0; s < program.length; ++s) {
    const Step step = program.steps[s];
    if (Op(step.op) < Op::keep) {
      Values<Vectors> operand;
      if (Source(step.source) == Source::tensor) {
        operand = patch.read(tensors[step.position]);
      } else if (Source(step.source) == Source::slot) {
        operand = slots.get(step.position);
      } else {
        // Opaque, or the compiler would fill these registers on the other branches too.
        UNROLL for (int v = 0; v < Vectors; ++v) operand.vector[v] =
            bits_as<float>(opaque(bits_as<int>(1.f)));
      }
      if (Op(step.op) == Op::add) {
        UNROLL for (int v = 0; v < Vectors; ++v) values.vector[v] =
            __builtin_elementwise_fma(Floats(step.factor), operand.vector[v], values.vector[v]);
        continue;
      }
      UNROLL for (Floats& vector : operand.vector) vector *= step.factor;
      switch (Op(step.op)) {
        case Op::take: EACH(operand.vector[v]);
        case Op::multiply: EACH(x * operand.vector[v]);
        case Op::divide: EACH(x * reciprocal(operand.vector[v]));
        case Op::min: EACH(minimum(x, operand.vector[v]));
        default: EACH(maximum(x, operand.vector[v]));
      }
      continue;
    }
    switch (Op(step.op)) {
      case Op::keep: slots.set(step.position, values); break;
      case Op::reciprocal: EACH(reciprocal(x));
      case Op::square: EACH(x * x);
      case Op::abs: EACH(magnitude(x));
      case Op::exp: EACH(exponential(x));
      case Op::gelu: EACH(gelu(x));
      case Op::gelu_tanh: EACH(gelu_tanh(x));
      case Op::sigmoid: EACH(sigmoid(x));
      case Op::silu: EACH(x * sigmoid(x));
      case Op::sqrt: EACH(square_root(x));
      default:
        // Long and rare, so there is one copy of each, through which the columns are rotated.
        ROLLED for (int i = 0; i < kVector; ++i) {
          UNROLL for (Floats& vector : values.vector) {
            const float x = vector.x;
            shift_in(vector, Op(step.op) == Op::erf   ? error_function(x)
                             : Op(step.op) == Op::log ? logarithm(x)
                                                      : hyperbolic_tangent(x));
          }
        }
    }
  }
#undef EACH
}

// The whole wave calls this, and the lanes that are `active` compute. `lds` is the wave's slots.
template <int Vectors>
DEVICE void run_program(const Program& program, const Tensor* tensors, const Patch<Vectors>& patch,
                        bool active, int lds, u32 lane, Values<Vectors>& values) {
  const u32 lanes = kWave >> program.turns_log2;
  ROLLED for (u32 first = 0; program.length && first < kWave; first += lanes) {
    const Slots<Vectors> slots{int(lds + (lane - first) * kChunkBytes), int(lanes * kChunkBytes)};
    if (active && lane - first < lanes) run_steps(program, tensors, patch, slots, values);
    wave_barrier();
  }
}
