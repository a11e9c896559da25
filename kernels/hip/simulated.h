// What the rest of this folder stands on, in the simulator. The math is the C library's.
#pragma once
#include <math.h>

#include <cmath>

#include "hip/dim3.h"
#include "simulator/simulator.h"

#define __HIPCC__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __host__
#define __device__
#define __global__
#define __constant__
#define __noinline__
#define __launch_bounds__(...)
// One workgroup runs at a time, on one thread. Unlike `static`, this can follow `extern`.
#define __shared__ thread_local
#define HW_DEVICE inline
#define HW_ANYWHERE inline

// The linker puts the first before the kernel's own arrays, and the second after them.
thread_local char hw_lds_start = 1;
[[gnu::section(".tbss.zzz"), gnu::aligned(64)]] thread_local char hw_dynamic_lds[160 << 10];

extern "C" [[gnu::visibility("default")]] simulator::DeclaredLds hw_declared_lds() {
  return {&hw_lds_start, hw_dynamic_lds, hw_dynamic_lds + sizeof hw_dynamic_lds};
}

namespace hipwright {

inline dim3 axes(const unsigned* values) { return {values[0], values[1], values[2]}; }
inline dim3 block_index() { return axes(hw_simulator->workgroup); }
inline dim3 block_size() { return axes(hw_simulator->block); }
inline dim3 grid_size() { return axes(hw_simulator->grid); }
inline int lane() { return hw_simulator->thread % HW_WAVE_SIZE; }

inline dim3 thread_index() {
  const unsigned thread = hw_simulator->thread, *block = hw_simulator->block;
  return {thread % block[0], thread / block[0] % block[1], thread / block[0] / block[1]};
}

inline int word_of_lane(int word, int from, unsigned line) {
  return hw_simulator->exchange(word, line)->values[from & (HW_WAVE_SIZE - 1)];
}

inline unsigned long long ballot(bool vote, unsigned line) {
  const simulator::Offers* offers = hw_simulator->exchange(vote, line);
  unsigned long long votes = 0;
  for (int i = 0; i < HW_WAVE_SIZE; ++i) votes |= offers->values[i] << i;
  return votes;
}

}  // namespace hipwright

// Conversions that the compiler calls a support library for. A __bf16 result would itself be
// converted by the first, so they return its bits in a _Float16, which goes in the same register.
extern "C" [[gnu::used]] _Float16 __truncsfbf2(float value) {
  const unsigned bits = __builtin_bit_cast(unsigned, value);
  const unsigned rounded = value != value ? 0x7fc00000 : bits + 0x7fff + (bits >> 16 & 1);
  return __builtin_bit_cast(_Float16, (unsigned short)(rounded >> 16));
}

extern "C" [[gnu::used]] _Float16 __truncdfbf2(double value) { return __truncsfbf2(value); }

extern "C" [[gnu::used]] _Float16 __truncdfhf2(double value) {
  volatile float narrowed = value;
  return narrowed;
}

#include "hip/simulated_builtins.h"
