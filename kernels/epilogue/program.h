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
#define EACH(expression)                       \
  UNROLL for (int v = 0; v < Vectors; ++v) {   \
    UNROLL for (int i = 0; i < kVector; ++i) { \
      const float x = values.vector[v][i];     \
      values.vector[v][i] = expression;        \
    }                                          \
  }                                            \
  break
#define OPERAND (step.factor * operand.vector[v][i])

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
      switch (Op(step.op)) {
        case Op::take: EACH(OPERAND);
        case Op::add: EACH(x + OPERAND);
        case Op::multiply: EACH(x * OPERAND);
        case Op::divide: EACH(x * reciprocal(OPERAND));
        case Op::min: EACH(minimum(x, OPERAND));
        default: EACH(maximum(x, OPERAND));
      }
      continue;
    }
    switch (Op(step.op)) {
      case Op::keep: slots.set(step.position, values); break;
      case Op::reciprocal: EACH(reciprocal(x));
      case Op::square: EACH(x * x);
      case Op::abs: EACH(__builtin_fabsf(x));
      case Op::exp: EACH(exponential(x));
      case Op::gelu: EACH(gelu(x));
      case Op::gelu_tanh: EACH(gelu_tanh(x));
      case Op::log: EACH(log2(x) * kLn2);
      case Op::sigmoid: EACH(sigmoid(x));
      case Op::silu: EACH(x * sigmoid(x));
      case Op::sqrt: EACH(square_root(x));
      default:
        // Long and rare, so there is one copy of each, through which the columns are rotated.
        ROLLED for (int i = 0; i < kVector; ++i) {
          UNROLL for (Floats& vector : values.vector) {
            shift_in(vector, Op(step.op) == Op::erf ? error_function(vector.x)
                                                    : hyperbolic_tangent(vector.x));
          }
        }
    }
  }
#undef EACH
#undef OPERAND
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

// For a program that only multiplies by numbers, some of which may be fp32 in memory.
DEVICE float plain_factor(const Program& program, const Tensor* tensors, u32 batch) {
  float factor = 1;
  ROLLED for (int s = 0; s < program.length; ++s) {
    const Step step = program.steps[s];
    factor *= step.factor;
    if (Source(step.source) == Source::tensor)
      factor *= load<float>(address_of(tensors[step.position], batch, {}, 0));
  }
  return factor;
}
