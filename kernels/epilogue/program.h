// Runs a program: alpha, scales, C and the fusion, as steps that the host compiled.
#pragma once
#include "epilogue/functions.h"
#include "epilogue/patch.h"

// Where a program keeps intermediate values: in LDS, side by side with the other lanes'.
template <int Vectors>
struct Slots {
  static constexpr int kBytes = Vectors * sizeof(Floats) * kWave;  // of one slot of one wave
  // With several vectors a lane, LDS has room for only two, and the third is kept in registers.
  static constexpr int kInLds = Vectors == 1 ? 3 : 2;

  int start;  // of this lane's first chunk
  Values<Vectors> last;

  DEVICE Values<Vectors> get(int slot) const {
    if (kInLds < 3 && slot == kInLds) return last;
    Values<Vectors> values;
    UNROLL for (int v = 0; v < Vectors; ++v) {
      values.vector[v].lo = lds_read<Vec<float, 4>>(offset(slot, 2 * v));
      values.vector[v].hi = lds_read<Vec<float, 4>>(offset(slot, 2 * v + 1));
    }
    return values;
  }

  DEVICE void set(int slot, const Values<Vectors>& values) {
    if (kInLds < 3 && slot == kInLds) return void(last = values);
    UNROLL for (int v = 0; v < Vectors; ++v) {
      lds_write<Vec<float, 4>>(offset(slot, 2 * v), values.vector[v].lo);
      lds_write<Vec<float, 4>>(offset(slot, 2 * v + 1), values.vector[v].hi);
    }
  }

  DEVICE int offset(int slot, int chunk) const {
    return start + slot * kBytes + chunk * kWave * kChunkBytes;
  }
};

// The slots of the waves of a workgroup lie one after another from `base`.
template <int Vectors>
DEVICE int wave_slots(int base, int wave) {
  return base + wave * Slots<Vectors>::kInLds * Slots<Vectors>::kBytes;
}

template <int Vectors>
DEVICE void run_program(const Program& program, const Tensor* tensors, const Patch<Vectors>& patch,
                        int slots_start, Values<Vectors>& values) {
#define EACH(expression)                       \
  UNROLL for (int v = 0; v < Vectors; ++v) {   \
    UNROLL for (int i = 0; i < kVector; ++i) { \
      const float x = values.vector[v][i];     \
      values.vector[v][i] = expression;        \
    }                                          \
  }                                            \
  break
#define OPERAND (step.factor * operand.vector[v][i])

  Slots<Vectors> slots;
  slots.start = slots_start;
  ROLLED for (int s = 0; s < program.length; ++s) {
    const Step step = program.steps[s];
    if (Op(step.op) < Op::keep) {
      Values<Vectors> operand;
      UNROLL for (int v = 0; v < Vectors; ++v) operand.vector[v] = 1;
      if (Source(step.source) == Source::tensor)
        operand = patch.read(tensors[step.position]);
      else if (Source(step.source) == Source::slot)
        operand = slots.get(step.position);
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
      case Op::erf: EACH(error_function(x));
      case Op::exp: EACH(exponential(x));
      case Op::gelu: EACH(gelu(x));
      case Op::gelu_tanh: EACH(gelu_tanh(x));
      case Op::log: EACH(log2(x) * kLn2);
      case Op::sigmoid: EACH(sigmoid(x));
      case Op::silu: EACH(x * sigmoid(x));
      case Op::sqrt: EACH(square_root(x));
      default: EACH(hyperbolic_tangent(x));
    }
  }
#undef EACH
#undef OPERAND
}
