#include <hip/hip_runtime.h>

// d = a @ b for a 32x2 and a 2x32 matrix.
__global__ void wide_product(const float* a, const float* b, float* d) {
#ifdef __gfx942__
  using Sums = __attribute__((__vector_size__(16 * sizeof(float)))) float;
  const int line = threadIdx.x, k = threadIdx.y;
  const Sums sums =
      __builtin_amdgcn_mfma_f32_32x32x2f32(a[line * 2 + k], b[k * 32 + line], Sums{}, 0, 0, 0);
  for (int i = 0; i < 16; ++i) d[(i / 4 * 8 + k * 4 + i % 4) * 32 + line] = sums[i];
#endif
}

__global__ void shuffles(double (*out)[7]) {
  const double own = threadIdx.x;
  double* row = out[threadIdx.x];
  row[0] = __shfl(own, 3, 8);
  row[1] = __shfl_up(own, 2, 16);
  row[2] = __shfl_down_sync(~0ull, own, 5);
  row[3] = __shfl_xor(own, 1);
  row[4] = __any(own == 1) + 2 * __all(own < 40);
  row[5] = __syncthreads_count(threadIdx.x % 3 == 0);
  row[6] = __builtin_amdgcn_readfirstlane(int(own));
}

__global__ void atomics(float* floats, unsigned* words) {
  __shared__ unsigned bits;
  if (threadIdx.x == 0) bits = 0;
  __syncthreads();
  atomicOr(&bits, 1u << threadIdx.x % 20);
  atomicAdd(floats, float(__bf16(0.5f + threadIdx.x * 1e-6f)));  // which rounds to a half
  assert(blockDim.x < 100);
  atomicMin(floats + 1, -float(threadIdx.x));
  atomicInc(words, 9);
  atomicCAS(words + 1, 0, 7);
  __syncthreads();
  atomicExch(words + 2, bits);
}
