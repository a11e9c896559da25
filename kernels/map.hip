// Runs a program with no product in front of it: input fusions, and problems with K or alpha zero.
#include "epilogue/program.h"

DEVICE void map(const MapArguments& arguments) {
  await_previous_kernel();

  u32 rest = workgroup_id() * kThreads + thread_id();
  const bool inside = rest < arguments.vectors;
  const int col = peel(rest, arguments.vectors_per_row) * kVector;
  const u32 pixel = peel(rest, arguments.pixels), image = peel(rest, arguments.images);
  const Patch<1> patch{rest, {{image, pixel}}, col, min(arguments.n - col, kVector)};
  Values<1> values{};
  const int slots = wave_id() * Slots<1>::kWaveBytes;
  run_program(arguments.program, arguments.tensors, patch, inside, slots, lane_id(), values);
  if (inside) write_patch(patch, arguments.tensors[0], values.vector[0]);
}

KERNEL(MapArguments, map)
