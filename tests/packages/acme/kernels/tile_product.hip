#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

template <class T, int N>
using vec = T __attribute__((ext_vector_type(N)));

// d = a @ b for 16x16 matrices, by one wave.
__global__ void tile_product(const __half* a, const __half* b, float* d) {
  const int line = threadIdx.x % 16, group = threadIdx.x / 16;
#ifdef __GFX9__
  vec<_Float16, 4> rows, columns;
  for (int i = 0; i < 4; ++i) {
    rows[i] = a[line * 16 + group * 4 + i];
    columns[i] = b[(group * 4 + i) * 16 + line];
  }
  const auto sums = __builtin_amdgcn_mfma_f32_16x16x16f16(rows, columns, vec<float, 4>{}, 0, 0, 0);
  for (int i = 0; i < 4; ++i) d[(group * 4 + i) * 16 + line] = sums[i];
#elif defined(__GFX11__)
  vec<_Float16, 16> rows, columns;
  for (int i = 0; i < 16; ++i) rows[i] = a[line * 16 + i], columns[i] = b[i * 16 + line];
  const auto sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(rows, columns, vec<float, 8>{});
  for (int i = 0; i < 8; ++i) d[(2 * i + group) * 16 + line] = sums[i];
#endif
}
