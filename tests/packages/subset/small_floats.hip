#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_fp8.h>

__global__ void convert(const float* in, DTYPE* narrow, float* back) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  narrow[at] = DTYPE(in[at]);
  back[at] = float(narrow[at]);
}

template <class Pair>
__device__ void add_square(const Pair* in, Pair* sum) {
  const Pair value = in[threadIdx.x];
  atomicAdd(sum, __hfma2(value, value, __hneg2(value)));
}

// The sum of x^2 - x, for the first and for the second of each pair.
__global__ void pairs(const DTYPE* in, DTYPE* sums) {
  using Pair = std::conditional_t<std::is_same_v<DTYPE, __half>, __half2, __hip_bfloat162>;
  add_square((const Pair*)in, (Pair*)sums);
}
