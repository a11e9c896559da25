// Threads and memory in the simulator.
#pragma once
#include "simulator/simulator.h"

#define GLOBAL
#define VARIABLE static

#define KERNEL(Arguments, body)                                                                \
  DESCRIBE_KERNEL(sizeof(Arguments));                                                          \
  extern "C" __attribute__((visibility("default"))) void HW_NAME(const Arguments* arguments) { \
    body(*arguments);                                                                          \
  }

DEVICE int thread_id() { return hw_simulator->thread; }
DEVICE u32 workgroup_id() { return hw_simulator->workgroup[0]; }
DEVICE u32 workgroup_count() { return hw_simulator->grid[0]; }
DEVICE int from_first_lane(int value) { return hw_simulator->shuffle(value, 0); }
DEVICE u32 from_lane(u32 value, u32 lane) { return hw_simulator->shuffle(value, lane); }

template <class T>
DEVICE const T* constant_table(Address at) {
  return (const T*)at;
}

struct Buffer {
  Address base;
  u32 bytes;

  DEVICE Chunk load(u32 offset, u32 shared_offset = 0) const {
    if (offset >= bytes) return 0;
    // Targets differ on a load that is partly inside, or that only the shared offset takes outside.
    if (u64(offset) + shared_offset + kChunkBytes > bytes) __builtin_trap();
    return *(const Chunk*)(base + offset + shared_offset);
  }
};

DEVICE void in_k_loop(bool inside) { hw_simulator->in_k_loop(inside); }

DEVICE void note_lds(int offset, int bytes, bool writes) {
  if (hw_simulator->note_lds) [[unlikely]]
    hw_simulator->note_lds(offset, bytes, writes);
}

template <class T>
DEVICE T lds_read(int offset) {
  note_lds(offset, sizeof(T), false);
  return *(const T*)(hw_simulator->lds + offset);
}

template <class T>
DEVICE void lds_write(int offset, T value) {
  note_lds(offset, sizeof(T), true);
  *(T*)(hw_simulator->lds + offset) = value;
}

DEVICE void barrier() { hw_simulator->barrier(); }
DEVICE void wave_barrier() { hw_simulator->wave_barrier(); }
DEVICE void release_to_device() {}
DEVICE void acquire_from_device() {}
DEVICE void scheduling_fence() {}

template <int Multiplies>
DEVICE void interleave_with_multiplies() {}

template <int Priority>
DEVICE void set_wave_priority() {}

template <class T>
DEVICE void pin(T&) {}

template <class T>
DEVICE void pin_accumulator(T&) {}

DEVICE u32 halves_of(u32 first, u32 second, bool high) {
  return high ? first >> 16 | (second & 0xffff0000) : (first & 0xffff) | second << 16;
}

DEVICE float exp2(float x) { return __builtin_exp2f(x); }
DEVICE float log2(float x) { return __builtin_log2f(x); }
DEVICE float reciprocal(float x) { return 1 / x; }
DEVICE float square_root(float x) { return __builtin_sqrtf(x); }

#include "arch/portable.h"
