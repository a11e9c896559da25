#include <hip/hip_runtime.h>

#include <cmath>
#include <initializer_list>

#include "hip/series.h"

// Row i of `out` is function i of x, in the order that the test lists them.
template <class T>
__device__ void store(T* out, std::initializer_list<T> values) {
  out += blockIdx.x * blockDim.x + threadIdx.x;
  for (T value : values) *out = value, out += gridDim.x * blockDim.x;
}

template <class T>
__global__ void library(const T* in, T* out) {
  const T x = in[blockIdx.x * blockDim.x + threadIdx.x];
  store<T>(out, {std::exp(x),
                 expm1(x),
                 std::log(x),
                 log1p(x),
                 std::tanh(x),
                 sinh(x),
                 cosh(x),
                 sin(x),
                 std::cos(x),
                 atan2(x, T(-2)),
                 std::pow(x, T(3)),
                 erff(x),
                 tan(x),
                 atan(x),
                 asin(x),
                 acos(x),
                 exp2(x),
                 log2(x),
                 log10(x),
                 cbrt(x),
                 std::sqrt(x),
                 T(rsqrt(x)),
                 std::abs(x),
                 floor(x),
                 rint(x),
                 T(hypot(x, sqrt(9))),
                 max(x, 1),
                 T(std::isnan(x))});
}

// The simulator's math is the C library's, so this runs the GPU's on it by name.
template <class T>
__global__ void series(const T* in, T* out) {
  namespace s = hipwright::series;
  const T x = in[blockIdx.x * blockDim.x + threadIdx.x];
  store<T>(out, {s::exp(x), s::expm1(x), s::log(x), s::log1p(x), s::tanh(x), s::sinh(x), s::cosh(x),
                 s::sin(x), s::sin(x, 1), s::atan2(x, T(-2)), T(s::pow(x, 3)), s::erf(x)});
}
