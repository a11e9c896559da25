// Picks the machine. Only this folder names an instruction or asks which target it is on.
#pragma once
#include "arch/types.h"

#if defined(__AMDGCN__) || defined(__NVPTX__)
#define DEVICE __attribute__((device, always_inline)) inline
#define UNROLL _Pragma("unroll")
#else
#define DEVICE __attribute__((always_inline)) inline
#define UNROLL  // it keeps a GPU's arrays in registers, and would only slow a twin's compile
#endif

constexpr int kWave = HW_WAVE_SIZE;
constexpr int kThreads = HW_THREADS;

template <class To, class From>
DEVICE To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}
DEVICE int min(int a, int b) { return a < b ? a : b; }
DEVICE int max(int a, int b) { return a > b ? a : b; }

#if defined(__AMDGCN__)
#include "arch/amdgpu.h"
#elif defined(__NVPTX__)
#include "arch/hopper.h"
#else
#include "arch/simulated.h"
#endif

// Hides where a value came from, so that what is derived from it is not hoisted out of a loop.
DEVICE int opaque(int value) {
  pin(value);
  return value;
}

// A part of a kernel's arguments, which is read anew from here on. AMD's compiler would otherwise
// hoist the reads out of every loop, and spill scalar registers.
template <class Part>
DEVICE const Part& reread(const Part& part) {
#ifdef __AMDGCN__
  auto* at = (const __attribute__((address_space(4))) Part*)&part;
  asm volatile("" : "+s"(at));
  return *(const Part*)at;
#else
  return part;
#endif
}

DEVICE int lane_id() { return thread_id() % kWave; }
DEVICE int wave_id() { return from_first_lane(thread_id() / kWave); }

DEVICE Address address_from_lane(Address own, u32 lane) {
  return from_lane(own, lane) | Address(from_lane(own >> 32, lane)) << 32;
}

template <class T>
DEVICE T load(Address from) {
  return *(const GLOBAL T*)from;
}

template <class T>
DEVICE void store(Address to, T value) {
  *(GLOBAL T*)to = value;
}

// Stops the compiler from merging the tails of branches, which would cost a copy of each register.
template <int Branch>
DEVICE void keep_apart() {
  asm volatile("" ::"n"(Branch));
}

// Calls body.operator()<I>() for the I in [First, Last) that equals `index`.
template <int First, int Last, class Body>
DEVICE void with_constant(int index, Body body) {
  if constexpr (First + 1 == Last) {
    body.template operator()<First>();
    keep_apart<First>();
  } else if (index < (First + Last) / 2) {
    with_constant<First, (First + Last) / 2>(index, body);
  } else {
    with_constant<(First + Last) / 2, Last>(index, body);
  }
}

// A load that falls outside its operand is pointed at zeros instead, which costs no branch.
VARIABLE Chunk hw_zeros;

template <class T>
DEVICE T load(Guarded from) {
  return load<T>(from.inside ? from.address : Address(&hw_zeros));
}

#include "arguments.h"

DEVICE u32 operator/(u32 number, const Divisor& by) {
  return (u32(u64(number) * by.magic >> 32) + number) >> by.shift;
}

// Returns `number % by` and leaves `number / by` behind.
DEVICE u32 peel(u32& number, const Divisor& by) {
  const u32 whole = number;
  number = whole / by;
  return whole - number * by.value;
}
