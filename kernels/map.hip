// Runs a program with no product in front of it: on an operand, when K or alpha is zero, or on the
// sum of a split-K's partials when they are too many for one workgroup to add.
#include "epilogue/program.h"

constexpr int kTermsAtOnce = 6;

DEVICE Slots<1> slots_of(int wave) {
  return {wave * Slots<1>::kWaveBytes + lane_id() * kChunkBytes, kWave * kChunkBytes};
}

// Neighbouring waves have the same outputs, and each takes a part of the terms. The first of them
// gets the sum.
DEVICE Floats sum_terms(const MapArguments& arguments, const Patch<1>& patch, bool inside,
                        int wave) {
  const Tensor& terms = arguments.terms;
  const Address first =
      address_of(terms, patch.batch * arguments.term_count, patch.rows[0], patch.col);
  const bool integers = Type(terms.type) == Type::int32;
  Floats sum = 0;
  const auto add = [&](Floats term) {
    using Integers = Vec<u32, kVector>;
    sum = integers ? bits_as<Floats>(bits_as<Integers>(sum) + bits_as<Integers>(term)) : sum + term;
  };
  const u32 sharers = 1 << arguments.sharers_log2, own = wave % sharers;
  ROLLED for (u32 term = own; term < arguments.term_count;) {
    Floats loaded[kTermsAtOnce];
    UNROLL for (Floats& values : loaded) {
      values = 0;
      if (inside && term < arguments.term_count)
        values = load<Floats>(first + term * terms.batch_stride);
      term += sharers;
    }
    UNROLL for (Floats values : loaded) add(values);
  }
  if (sharers > 1) {
    slots_of(wave).set(0, {sum});
    barrier();
    ROLLED for (u32 other = 1; !own && other < sharers; ++other)
        add(slots_of(wave + other).get(0).vector[0]);
  }
  return integers && Type(arguments.tensors[0].type) != Type::int32
             ? convert<float>(bits_as<Vec<int, kVector>>(sum))
             : sum;
}

DEVICE void map(const MapArguments& arguments) {
  const int wave = wave_id();
  u32 rest = (workgroup_id() * (kThreads >> arguments.sharers_log2)) +
             (wave >> arguments.sharers_log2) * kWave + lane_id();
  const bool inside = rest < arguments.vectors;
  const int col = peel(rest, arguments.vectors_per_row) * kVector;
  const u32 pixel = peel(rest, arguments.pixels), image = peel(rest, arguments.images);
  const Patch<1> patch{rest, {{image, pixel}}, col, min(arguments.n - col, kVector)};
  await_previous_kernel();
  Values<1> values{};
  if (arguments.term_count) {
    values = {sum_terms(arguments, patch, inside, wave)};
    if (wave % (1 << arguments.sharers_log2)) return;
  }
  run_program(arguments.program, arguments.tensors, patch, inside, wave * Slots<1>::kWaveBytes,
              lane_id(), values);
  if (inside) write_patch(patch, arguments.tensors[0], values.vector[0]);
}

KERNEL(MapArguments, map)
