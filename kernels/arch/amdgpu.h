// Threads, memory and scheduling on AMD GPUs.
#pragma once

#define GLOBAL __attribute__((address_space(1)))
#define VARIABLE __attribute__((device, used, visibility("protected")))

// Reading the argument segment in place keeps indexed members out of scratch memory.
#define KERNEL(Arguments, body)                                                      \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(kThreads, kThreads), \
                            amdgpu_waves_per_eu(HW_WAVES_PER_SIMD))) void            \
  HW_NAME(Arguments) {                                                               \
    body(*(const Arguments*)__builtin_amdgcn_kernarg_segment_ptr());                 \
  }

DEVICE int thread_id() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE u32 workgroup_id() { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE u32 workgroup_count() { return __builtin_amdgcn_grid_size_x() / kThreads; }
DEVICE int from_first_lane(int value) { return __builtin_amdgcn_readfirstlane(value); }

DEVICE u32 from_lane(u32 value, u32 lane) { return __builtin_amdgcn_ds_bpermute(4 * lane, value); }

// A table that an earlier kernel or the host wrote. Saying so lets scalar loads read it.
template <class T>
DEVICE const T* constant_table(Address at) {
  return (const T*)(const __attribute__((address_space(4))) T*)at;
}

// Up to 4 GiB that a whole wave loads from. The hardware adds the offsets and checks the range.
class Buffer {
 public:
  DEVICE Buffer(Address base, u32 bytes)
      : descriptor_(__builtin_amdgcn_make_buffer_rsrc((void*)scalar(base), 0, bytes, kRawWords)) {
    asm("" : "+s"(descriptor_));  // or two buffers would copy the words that they have in common
  }

  // Zeros if `offset` is past the end. `shared_offset` is the same in every lane.
  DEVICE Chunk load(u32 offset, u32 shared_offset = 0) const {
    return __builtin_amdgcn_raw_buffer_load_b128(descriptor_, offset, shared_offset, 0);
  }

 private:
  // The descriptor's last word names a format, which only has to be valid. RDNA's also picks the
  // check of the offset against the size, which CDNA does whenever the stride is zero.
  static constexpr int kRawWords = kWave == 64 ? 0x00020000 : 0x31004000;
  __amdgpu_buffer_rsrc_t descriptor_;

  // Clang 19 cannot move a descriptor to scalar registers once it has made it in vector ones.
  DEVICE static Address scalar(Address at) {
    return u32(from_first_lane(at)) | Address(from_first_lane(at >> 32)) << 32;
  }
};

// A kernel that does not know its need of LDS when it is compiled is told at launch.
DEVICE char* lds() {
#if HW_LDS_BYTES
  static __attribute__((shared, aligned(16))) char memory[HW_LDS_BYTES];
#else
  extern __attribute__((shared, aligned(16))) char memory[];
#endif
  return memory;
}

// Tells the simulator where to count bank conflicts.
DEVICE void in_k_loop(bool) {}

template <class T>
DEVICE T lds_read(int offset) {
  return *(const T*)(lds() + offset);
}

template <class T>
DEVICE void lds_write(int offset, T value) {
  *(T*)(lds() + offset) = value;
}

// Orders LDS only, so that loads from global memory stay in flight across it.
DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

DEVICE void wave_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

// The low or the high halves of two words, in one instruction.
DEVICE u32 halves_of(u32 first, u32 second, bool high) {
  return __builtin_amdgcn_perm(second, first, high ? 0x07060302 : 0x05040100);
}

DEVICE void release_to_device() { __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent"); }
DEVICE void acquire_from_device() { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent"); }

DEVICE void scheduling_fence() { __builtin_amdgcn_sched_barrier(0); }

// Asks for this many matrix instructions since the last fence, each followed by up to two others.
template <int Multiplies>
DEVICE void interleave_with_multiplies() {
  constexpr int kMatrix = 0x8, kOthers = 0x2 | 0x4 | 0x10 | 0x80;  // VALU, SALU, VMEM and LDS
  UNROLL for (int i = 0; i < Multiplies; ++i) {
    __builtin_amdgcn_sched_group_barrier(kMatrix, 1, 0);
    __builtin_amdgcn_sched_group_barrier(kOthers, 2, 0);
  }
}

template <int Priority>
DEVICE void set_wave_priority() {
  __builtin_amdgcn_s_setprio(Priority);
}

// The value has to be in registers here, and is a new one afterwards.
template <class T>
DEVICE void pin(T& value) {
  asm volatile("" : "+v"(value));
}

template <class T>
DEVICE void pin_accumulator(T& value) {
  asm volatile("" : "+a"(value));
}

DEVICE float exp2(float x) { return __builtin_amdgcn_exp2f(x); }
DEVICE float log2(float x) { return __builtin_amdgcn_logf(x); }
DEVICE float reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
DEVICE float square_root(float x) { return __builtin_amdgcn_sqrtf(x); }

#include "arch/portable.h"
