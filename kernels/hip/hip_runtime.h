// HIP's kernel language, for sources that are built with no ROCm. docs/shipping.md lists it.
#pragma once
#pragma clang system_header  // only then may it overload the library's constexpr functions
#define __assert_fail hw_assert_fail

#ifdef __AMDGCN__
#include "hip/amdgpu.h"
#else
#include "hip/simulated.h"
#endif

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include <cmath>
#include <type_traits>

#include "hip/atomics.h"
#include "hip/intrinsics.h"
#include "hip/vector_types.h"
#include "hip/wave.h"

#define __HIP_PLATFORM_AMD__ 1
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

#define threadIdx hipwright::thread_index()
#define blockIdx hipwright::block_index()
#define blockDim hipwright::block_size()
#define gridDim hipwright::grid_size()
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned;
using ulong = unsigned long;

HW_DEVICE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

HW_DEVICE int __syncthreads_count(int predicate) {
  __shared__ int count;
  if (!(threadIdx.x | threadIdx.y | threadIdx.z)) count = 0;
  __syncthreads();
  if (predicate) atomicAdd(&count, 1);
  __syncthreads();
  const int total = count;
  __syncthreads();
  return total;
}

HW_DEVICE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
HW_DEVICE int __syncthreads_and(int predicate) { return !__syncthreads_or(!predicate); }
HW_DEVICE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
HW_DEVICE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
HW_DEVICE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

// The C library's would end the process in the simulator, and a GPU has none.
extern "C" __device__ inline void hw_assert_fail(const char*, const char*, unsigned,
                                                 const char*) noexcept {
  __builtin_trap();
}
