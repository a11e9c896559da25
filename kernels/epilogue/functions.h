// The functions that a fusion may call, from the hardware's exp2, log2, reciprocal and root.
#pragma once
#include "epilogue/convert.h"

constexpr float kLog2E = 1.44269504f, kLn2 = 0.69314718f;

#define ON_FLOATS(f)                                                                 \
  DEVICE Floats f(Floats x) {                                                        \
    return {f(x.s0), f(x.s1), f(x.s2), f(x.s3), f(x.s4), f(x.s5), f(x.s6), f(x.s7)}; \
  }
ON_FLOATS(exp2)
ON_FLOATS(reciprocal)
ON_FLOATS(square_root)
#undef ON_FLOATS

// Those that take `auto` work on a float, or on Floats, whose arithmetic some targets do in pairs.
DEVICE auto magnitude(auto x) { return __builtin_elementwise_abs(x); }

DEVICE auto exponential(auto x) { return exp2(x * kLog2E); }
DEVICE auto sigmoid(auto x) { return reciprocal(1 + exp2(x * -kLog2E)); }

// The hardware takes a subnormal number for zero.
DEVICE float logarithm(float x) {
  const bool tiny = magnitude(x) < 0x1p-126f;
  return (log2(tiny ? x * 0x1p32f : x) - (tiny ? 32 : 0)) * kLn2;
}

// 1 - erf(|x|) to 1.5e-7: Abramowitz and Stegun, 7.1.26.
DEVICE auto erf_tail(auto x) {
  const auto t = reciprocal(1 + 0.3275911f * magnitude(x));
  const auto high = 1.421413741f + t * (-1.453152027f + t * 1.061405429f);
  return t * (0.254829592f + t * (-0.284496736f + t * high)) * exponential(-x * x);
}

// Near zero the closed forms of erf and tanh cancel, and their series do not.
DEVICE float error_function(float x) {
  const float series = 1.12837917f * x * (1 + x * x * (0.1f * x * x - 1.f / 3));
  const float closed = __builtin_copysignf(1 - erf_tail(x), x);
  return magnitude(x) < 0.15f ? series : closed;
}

DEVICE float hyperbolic_tangent(float x) {
  const float series = x * (1 + x * x * (2.f / 15 * x * x - 1.f / 3));
  const float closed = 2 * sigmoid(2 * x) - 1;
  return magnitude(x) < 0.1f ? series : closed;
}

DEVICE auto gelu(auto x) {
  const auto tail = 0.5f * erf_tail(0.70710678f * x);
  return x * (x < 0 ? tail : 1 - tail);
}

DEVICE auto gelu_tanh(auto x) { return x * sigmoid(x * (1.59576912f + 0.07135482f * x * x)); }

// These pass a NaN on, as PyTorch's relu and clamp do.
DEVICE auto minimum(auto a, auto b) { return a < b || a != a ? a : b; }
DEVICE auto maximum(auto a, auto b) { return a > b || a != a ? a : b; }
