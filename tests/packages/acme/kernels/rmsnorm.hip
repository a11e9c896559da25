#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

#include "common/reduce.h"

namespace acme {

template <typename T, int BLOCK>
__global__ void __launch_bounds__(BLOCK)
    rmsnorm(const T* __restrict__ x, const T* weight, T* y, int columns, float epsilon) {
  x += blockIdx.x * columns, y += blockIdx.x * columns;
  float squares = 0;
  for (int i = threadIdx.x; i < columns; i += BLOCK) squares += float(x[i]) * float(x[i]);
  const float scale = rsqrtf(block_sum<BLOCK>(squares) / columns + epsilon);
  for (int i = threadIdx.x; i < columns; i += BLOCK)
    y[i] = T(float(x[i]) * scale * float(weight[i]));
}

}  // namespace acme
