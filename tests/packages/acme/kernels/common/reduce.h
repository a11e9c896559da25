#pragma once
#include <hip/hip_runtime.h>

template <int Threads>
__device__ __forceinline__ float block_sum(float value) {
  __shared__ float partial[Threads / warpSize];
  for (int offset = warpSize / 2; offset; offset /= 2) value += __shfl_down(value, offset);
  if (threadIdx.x % warpSize == 0) partial[threadIdx.x / warpSize] = value;
  __syncthreads();
  float total = 0;
  for (float part : partial) total += part;
  return total;
}
