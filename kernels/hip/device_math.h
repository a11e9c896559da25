// <cmath> on the GPU: each function for float and double, as `name`, `namef` and `std::name`.
#pragma once
#include "hip/series.h"

#define HW_FOR_BOTH(name, parameters, arguments, ...)                         \
  static HW_DEVICE float name##f parameters(float) {                          \
    using T [[maybe_unused]] = float;                                         \
    return __VA_ARGS__;                                                       \
  }                                                                           \
  static HW_DEVICE float name parameters(float) { return name##f arguments; } \
  static HW_DEVICE double name parameters(double) {                           \
    using T [[maybe_unused]] = double;                                        \
    return __VA_ARGS__;                                                       \
  }                                                                           \
  namespace std {                                                             \
  using ::name, ::name##f;                                                    \
  }
#define HW_X(T) (T x)
#define HW_XY(T) (T x, T y)
#define HW_XYZ(T) (T x, T y, T z)
#define HW_XN(T) (T x, int n)
// Integers, and arguments of two types, are taken as doubles.
#define HW_UNARY(name, ...)                 \
  HW_FOR_BOTH(name, HW_X, (x), __VA_ARGS__) \
  template <class Integer>                  \
    requires(__is_integral(Integer))        \
  static HW_DEVICE double name(Integer x) { \
    return name(double(x));                 \
  }                                         \
  namespace std {                           \
  using ::name;                             \
  }
#define HW_BINARY(name, ...)                           \
  HW_FOR_BOTH(name, HW_XY, (x, y), __VA_ARGS__)        \
  template <class X, class Y>                          \
    requires(__is_arithmetic(X) && __is_arithmetic(Y)) \
  static HW_DEVICE double name(X x, Y y) {             \
    return name(double(x), double(y));                 \
  }                                                    \
  namespace std {                                      \
  using ::name;                                        \
  }
#define HW_BUILTIN(name, ...) \
  (sizeof(T) == 4 ? __builtin_##name##f(__VA_ARGS__) : T(__builtin_##name(__VA_ARGS__)))
#define HW_SERIES(name) HW_UNARY(name, hipwright::series::name(x))
#define HW_CLASS(name)                                                 \
  static HW_DEVICE bool name(float x) { return __builtin_##name(x); }  \
  static HW_DEVICE bool name(double x) { return __builtin_##name(x); } \
  namespace std {                                                      \
  using ::name;                                                        \
  }

// clang-format off
HW_UNARY(sqrt, HW_BUILTIN(sqrt, x))
HW_UNARY(fabs, HW_BUILTIN(fabs, x))
HW_UNARY(floor, HW_BUILTIN(floor, x))
HW_UNARY(ceil, HW_BUILTIN(ceil, x))
HW_UNARY(trunc, HW_BUILTIN(trunc, x))
HW_UNARY(round, HW_BUILTIN(round, x))
HW_UNARY(rint, HW_BUILTIN(rint, x))
HW_UNARY(nearbyint, HW_BUILTIN(rint, x))
HW_BINARY(fmin, HW_BUILTIN(fmin, x, y))
HW_BINARY(fmax, HW_BUILTIN(fmax, x, y))
HW_BINARY(copysign, HW_BUILTIN(copysign, x, y))
HW_BINARY(fmod, __builtin_fmod(x, y))
HW_FOR_BOTH(fma, HW_XYZ, (x, y, z), HW_BUILTIN(fma, x, y, z))
HW_FOR_BOTH(ldexp, HW_XN, (x, n), HW_BUILTIN(ldexp, x, n))
HW_SERIES(exp)
HW_SERIES(expm1)
HW_SERIES(log)
HW_SERIES(log1p)
HW_SERIES(sin)
HW_SERIES(sinh)
HW_SERIES(cosh)
HW_SERIES(tanh)
HW_UNARY(exp2, sizeof(T) == 4 ? __builtin_exp2f(x) : T(hipwright::series::exp2(x)))
HW_UNARY(log2, sizeof(T) == 4 ? __builtin_log2f(x) : log(x) / T(hipwright::series::kLn2))
HW_UNARY(log10, sizeof(T) == 4 ? __builtin_log10f(x) : log(x) / T(2.30258509299404568402))
HW_UNARY(cos, hipwright::series::sin(x, 1))
HW_UNARY(tan, sin(x) / cos(x))
HW_BINARY(atan2, hipwright::series::atan2(x, y))
HW_UNARY(atan, atan2(x, T(1)))
HW_UNARY(asin, atan2(x, sqrt((1 - x) * (1 + x))))
HW_UNARY(acos, atan2(sqrt((1 - x) * (1 + x)), x))
HW_BINARY(pow, __builtin_constant_p(y) && y == 2 ? x * x : T(hipwright::series::pow(x, y)))
HW_UNARY(cbrt, copysign(T(hipwright::series::pow(fabs(x), 1. / 3)), x))
HW_BINARY(hypot, sqrt(double(x) * x + double(y) * y))
HW_CLASS(isnan)
HW_CLASS(isinf)
HW_CLASS(isfinite)
HW_CLASS(signbit)
// clang-format on

static HW_DEVICE float erff(float x) { return hipwright::series::erf(x); }
static HW_DEVICE float erf(float x) { return erff(x); }
static HW_DEVICE float erfcf(float x) { return hipwright::series::erfc(x); }
static HW_DEVICE float erfc(float x) { return erfcf(x); }
static HW_DEVICE float exp10f(float x) { return __builtin_exp10f(x); }
static HW_DEVICE float pow(float x, int n) { return pow(x, float(n)); }
static HW_DEVICE double pow(double x, int n) { return pow(x, double(n)); }
static HW_DEVICE long lrintf(float x) { return rintf(x); }
static HW_DEVICE long lroundf(float x) { return roundf(x); }
static HW_DEVICE void sincosf(float x, float* sine, float* cosine) {
  *sine = sinf(x), *cosine = cosf(x);
}
static HW_DEVICE int abs(int x) { return x < 0 ? -x : x; }
static HW_DEVICE long abs(long x) { return x < 0 ? -x : x; }
static HW_DEVICE long long abs(long long x) { return x < 0 ? -x : x; }
static HW_DEVICE float abs(float x) { return fabs(x); }
static HW_DEVICE double abs(double x) { return fabs(x); }
static HW_DEVICE void* memcpy(void* to, const void* from, __SIZE_TYPE__ bytes) {
  return __builtin_memcpy(to, from, bytes);
}
static HW_DEVICE void* memset(void* to, int byte, __SIZE_TYPE__ bytes) {
  return __builtin_memset(to, byte, bytes);
}

namespace std {
using ::abs, ::erf, ::erfc, ::memcpy, ::memset, ::pow;
}
