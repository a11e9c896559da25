// The functions that a fusion may call, from the hardware's exp2, log2, reciprocal and root.
#pragma once
#include "arch/arch.h"

constexpr float kLog2E = 1.44269504f, kLn2 = 0.69314718f;

DEVICE float exponential(float x) { return exp2(x * kLog2E); }
DEVICE float sigmoid(float x) { return reciprocal(1 + exponential(-x)); }

// 1 - erf(|x|) to 1.5e-7: Abramowitz and Stegun, 7.1.26.
DEVICE float erf_tail(float x) {
  const float t = reciprocal(1 + 0.3275911f * __builtin_fabsf(x));
  const float high = 1.421413741f + t * (-1.453152027f + t * 1.061405429f);
  return t * (0.254829592f + t * (-0.284496736f + t * high)) * exponential(-x * x);
}

// Near zero the closed forms of erf and tanh cancel, and their series do not.
DEVICE float error_function(float x) {
  const float series = 1.12837917f * x * (1 + x * x * (0.1f * x * x - 1.f / 3));
  return __builtin_fabsf(x) < 0.15f ? series : __builtin_copysignf(1 - erf_tail(x), x);
}

DEVICE float hyperbolic_tangent(float x) {
  const float series = x * (1 + x * x * (2.f / 15 * x * x - 1.f / 3));
  return __builtin_fabsf(x) < 0.1f ? series : 2 * sigmoid(2 * x) - 1;
}

DEVICE float gelu(float x) {
  const float tail = 0.5f * erf_tail(0.70710678f * x);
  return x * (x < 0 ? tail : 1 - tail);
}

DEVICE float gelu_tanh(float x) { return x * sigmoid(x * (1.59576912f + 0.07135482f * x * x)); }

// These pass a NaN on, as PyTorch's relu and clamp do.
DEVICE float minimum(float a, float b) { return a < b || a != a ? a : b; }
DEVICE float maximum(float a, float b) { return a > b || a != a ? a : b; }
