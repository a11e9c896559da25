#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdint>
#include <limits>

// Reverses each block's float4s, through dynamic shared memory.
extern "C" __global__ void reverse(const float4* in, float4* out) {
  extern __shared__ float4 staged[];
  const size_t start = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x;
  staged[threadIdx.x] = in[start + threadIdx.x];
  __syncthreads();
  out[start + threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x] * 2.0f;
}

// A histogram of N bins, the largest value, and how many are odd.
static __global__ void tally(const uint8_t* values, size_t count, unsigned* bins, int* largest,
                             unsigned long long* odd) {
  const size_t at = blockIdx.x * blockDim.x + threadIdx.x;
  int value = at < count ? values[at] : std::numeric_limits<int>::min();
  if (at < count) {
    atomicAdd(&bins[value % N], 1);
    const unsigned long long votes = __ballot(value & 1);
    if (__lane_id() == __ffsll(__activemask()) - 1) atomicAdd(odd, __popcll(votes));
  }
  for (int mask = 1; mask < warpSize; mask *= 2) value = std::max(value, __shfl_xor(value, mask));
  atomicMax(largest, value);
}

struct Range {
  int first;
  double step;
};
enum class Mode : short { off, on };

__global__ void echo(double* out, bool flag, long long wide, __half narrow, unsigned char byte,
                     Range range, int2 pair, Mode mode, const float* optional) {
  const double values[] = {double(flag),
                           double(wide),
                           narrow,
                           double(byte),
                           range.first + range.step,
                           double(pair.x - pair.y),
                           double(mode),
                           optional ? *optional : -1};
  for (int i = 0; i < N; ++i) out[i] = values[i];
}
