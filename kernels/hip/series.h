// The functions that AMD GPUs have no instruction for, in place of ROCm's device library.
#pragma once

namespace hipwright::series {

constexpr double kPi = 3.14159265358979323846, kLn2 = 0.69314718055994530942;
constexpr double kNan = __builtin_nan(""), kInfinity = __builtin_inf();

// 1 + x * ratio(1) * (1 + x * ratio(2) * (...)), with half as many terms for a float.
template <int Terms, class T, class Ratio>
HW_DEVICE T nested(T x, Ratio ratio) {
  T sum = 1;
  _Pragma("unroll") for (int n = sizeof(T) == 8 ? Terms : (Terms + 1) / 2; n > 0; --n) sum =
      1 + x * T(ratio(n)) * sum;
  return sum;
}

// x + x^3 / 3 + x^5 / 5 + ..., given x^2 or its negative, for |x| up to 0.2.
template <class T>
HW_DEVICE T odd_powers(T x, T square) {
  return x * nested<11>(square, [](int n) { return (2. * n - 1) / (2 * n + 1); });
}

template <class T>
HW_DEVICE T small_expm1(T x) {
  return x * nested<14>(x, [](int n) { return 1. / (n + 1); });
}

HW_DEVICE float exp(float x) { return __builtin_expf(x); }
HW_DEVICE double exp(double x) {
  if (!(__builtin_fabs(x) < 750)) return x < 0 ? 0 : x + kInfinity;
  const double n = __builtin_rint(x / kLn2);
  const double rest = __builtin_fma(-n, kLn2, x) - n * 2.3190468138462996e-17;
  return __builtin_ldexp(1 + small_expm1(rest), int(n));
}

HW_DEVICE double exp2(double x) {
  if (!(__builtin_fabs(x) < 1100)) return exp(x);
  const double n = __builtin_rint(x);
  return __builtin_ldexp(1 + small_expm1((x - n) * kLn2), int(n));
}

HW_DEVICE float log(float x) { return __builtin_logf(x); }
HW_DEVICE double log(double x) {
  if (!(x > 0 && x < kInfinity)) return x == 0 ? -kInfinity : x < 0 ? kNan : x;
  int exponent;
  double fraction = __builtin_frexp(x, &exponent);
  if (fraction < 0.7071) fraction *= 2, --exponent;
  const double ratio = (fraction - 1) / (fraction + 1);
  return exponent * kLn2 + 2 * odd_powers(ratio, ratio * ratio);
}

template <class T>
HW_DEVICE T expm1(T x) {
  return __builtin_elementwise_abs(x) < T(0.4) ? small_expm1(x) : exp(x) - 1;
}

// The quotient makes up for what was lost in adding 1.
template <class T>
HW_DEVICE T log1p(T x) {
  const T sum = 1 + x;
  return sum == 1 || x == T(kInfinity) ? x : log(sum) * (x / (sum - 1));
}

template <class T>
HW_DEVICE T tanh(T x) {
  const T size = __builtin_elementwise_abs(x), grown = expm1(2 * size);
  return __builtin_elementwise_copysign(size > 20 ? T(1) : grown / (grown + 2), x);
}

template <class T>
HW_DEVICE T sinh(T x) {
  return (expm1(x) - expm1(-x)) / 2;
}

template <class T>
HW_DEVICE T cosh(T x) {
  return (exp(x) + exp(-x)) / 2;
}

// The sine of x and some quarter turns. Accurate for |x| up to about 1e9.
template <class T>
HW_DEVICE T sin(T x, int quarters = 0) {
  const double turns = __builtin_rint(x * (2 / kPi));
  const T rest = __builtin_fma(-turns, kPi / 2, x) - turns * 6.123233995736766e-17;
  quarters += int(turns - 4 * __builtin_floor(turns / 4));
  const T value =
      quarters & 1
          ? nested<9>(-rest * rest, [](int n) { return 1. / (2 * n * (2 * n - 1)); })
          : rest * nested<9>(-rest * rest, [](int n) { return 1. / (2 * n * (2 * n + 1)); });
  return quarters & 2 ? -value : value;
}

template <class T>
HW_DEVICE T atan2(T y, T x) {
  const T rise = __builtin_elementwise_abs(y), run = __builtin_elementwise_abs(x);
  T slope = rise == run ? T(rise != 0) : rise < run ? rise / run : run / rise;
  for (int halving = 0; halving < 2; ++halving)
    slope /= 1 + __builtin_elementwise_sqrt(1 + slope * slope);
  T angle = 4 * odd_powers(slope, -slope * slope);
  if (rise > run) angle = T(kPi / 2) - angle;
  return __builtin_elementwise_copysign(__builtin_signbit(x) ? T(kPi) - angle : angle, y);
}

HW_DEVICE double pow(double x, double y) {
  if (y == 0 || x == 1) return 1;
  if (x < 0 && y != __builtin_trunc(y)) return kNan;
  const bool odd = y == __builtin_trunc(y) && y / 2 != __builtin_trunc(y / 2);
  const double size = x == -1 ? 1 : exp(y * log(__builtin_fabs(x)));
  return odd ? __builtin_copysign(size, x) : size;
}

// The Chebyshev fit of Numerical Recipes' erfcc.
HW_DEVICE float erfc(float x) {
  constexpr float kFit[] = {0.17087277f,  -0.82215223f, 1.48851587f, -1.13520398f, 0.27886807f,
                            -0.18628806f, 0.09678418f,  0.37409196f, 1.00002368f,  -1.26551223f};
  const float t = 1 / (1 + __builtin_fabsf(x) / 2);
  float fit = 0;
  for (float coefficient : kFit) fit = fit * t + coefficient;
  const float tail = t * exp(__builtin_fmaf(-x, x, fit));
  return x < 0 ? 2 - tail : tail;
}

HW_DEVICE float erf(float x) {
  if (!(__builtin_fabsf(x) < 1)) return __builtin_copysignf(1 - erfc(__builtin_fabsf(x)), x);
  return 1.12837917f * x *
         nested<20>(-x * x, [](int n) { return (2. * n - 1) / (n * (2 * n + 1)); });
}

}  // namespace hipwright::series
