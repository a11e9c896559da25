// What the rest of this folder stands on, on an AMD GPU.
#pragma once
#include "hip/dim3.h"

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __launch_bounds__(threads, ...)                  \
  __attribute__((amdgpu_flat_work_group_size(1, threads) \
                     __VA_OPT__(, amdgpu_waves_per_eu(__VA_ARGS__))))
#define HW_DEVICE __device__ __attribute__((always_inline)) inline
#define HW_ANYWHERE __host__ HW_DEVICE

namespace hipwright {

#define HW_AXES(name) \
  dim3(__builtin_amdgcn_##name##_x(), __builtin_amdgcn_##name##_y(), __builtin_amdgcn_##name##_z())
HW_DEVICE dim3 thread_index() { return HW_AXES(workitem_id); }
HW_DEVICE dim3 block_index() { return HW_AXES(workgroup_id); }
HW_DEVICE dim3 block_size() { return HW_AXES(workgroup_size); }

HW_DEVICE dim3 grid_size() {
  const dim3 threads = HW_AXES(grid_size), block = block_size();
  return {threads.x / block.x, threads.y / block.y, threads.z / block.z};
}

HW_DEVICE int lane() {
  const unsigned low = __builtin_amdgcn_mbcnt_lo(~0u, 0);
  return HW_WAVE_SIZE == 32 ? low : __builtin_amdgcn_mbcnt_hi(~0u, low);
}

// The last parameter of these is the caller's line, which only the simulator needs.
HW_DEVICE int word_of_lane(int word, int from, unsigned) {
  return __builtin_amdgcn_ds_bpermute(from << 2, word);
}

HW_DEVICE unsigned long long ballot(bool vote, unsigned) {
#if HW_WAVE_SIZE == 32
  return __builtin_amdgcn_ballot_w32(vote);
#else
  return __builtin_amdgcn_ballot_w64(vote);
#endif
}

}  // namespace hipwright

// Before <cmath>, or its constexpr functions could not be overloaded.
#include "hip/device_math.h"
