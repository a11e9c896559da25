// The functions that HIP has for both fp16 and bf16, and for pairs of them.
#pragma once
#include "hip/hip_runtime.h"

#define HW_PAIRED(T, Pair, name, pair_name, result) \
  HW_DEVICE T name(T a, T b) { return result; }     \
  HW_DEVICE Pair pair_name(Pair x, Pair y) { return {name(x.x, y.x), name(x.y, y.y)}; }

#define HW_THROUGH_FLOAT(T, Pair, name, function)         \
  HW_DEVICE T h##name(T a) { return function(float(a)); } \
  HW_DEVICE Pair h2##name(Pair a) { return {h##name(a.x), h##name(a.y)}; }

// clang-format off
#define HW_SIXTEEN_BITS(T, Pair, word)                                                         \
  HW_ANYWHERE float __##word##2float(T a) { return a; }                                        \
  HW_ANYWHERE T __float2##word(float a) { return a; }                                          \
  HW_ANYWHERE T __float2##word##_rn(float a) { return a; }                                     \
  HW_ANYWHERE T __int2##word##_rn(int a) { return float(a); }                                  \
  HW_DEVICE int __##word##2int_rn(T a) { return rintf(a); }                                    \
  HW_ANYWHERE float2 __##word##22float2(Pair a) { return {float(a.x), float(a.y)}; }           \
  HW_ANYWHERE Pair __floats2##word##2_rn(float a, float b) { return {T(a), T(b)}; }            \
  HW_ANYWHERE Pair __float22##word##2_rn(float2 a) { return {T(a.x), T(a.y)}; }                \
  HW_ANYWHERE Pair __float2##word##2_rn(float a) { return {T(a), T(a)}; }                      \
  HW_ANYWHERE Pair __##word##2##word##2(T a) { return {a, a}; }                                \
  HW_ANYWHERE Pair __halves2##word##2(T a, T b) { return {a, b}; }                             \
  HW_ANYWHERE Pair make_##word##2(T a, T b) { return {a, b}; }                                 \
  HW_ANYWHERE T __low2##word(Pair a) { return a.x; }                                           \
  HW_ANYWHERE T __high2##word(Pair a) { return a.y; }                                          \
  HW_ANYWHERE float __low2float(Pair a) { return a.x; }                                        \
  HW_ANYWHERE float __high2float(Pair a) { return a.y; }                                       \
  HW_ANYWHERE ushort __##word##_as_ushort(T a) { return __builtin_bit_cast(ushort, a); }       \
  HW_ANYWHERE short __##word##_as_short(T a) { return __builtin_bit_cast(short, a); }          \
  HW_ANYWHERE T __ushort_as_##word(ushort a) { return __builtin_bit_cast(T, a); }              \
  HW_ANYWHERE T __short_as_##word(short a) { return __builtin_bit_cast(T, a); }                \
  HW_PAIRED(T, Pair, __hadd, __hadd2, a + b)                                                   \
  HW_PAIRED(T, Pair, __hsub, __hsub2, a - b)                                                   \
  HW_PAIRED(T, Pair, __hmul, __hmul2, a * b)                                                   \
  HW_PAIRED(T, Pair, __hdiv, __h2div, a / b)                                                   \
  HW_PAIRED(T, Pair, __hmax, __hmax2, fmaxf(a, b))                                             \
  HW_PAIRED(T, Pair, __hmin, __hmin2, fminf(a, b))                                             \
  HW_DEVICE T __hfma(T a, T b, T c) { return fmaf(a, b, c); }                                  \
  HW_DEVICE Pair __hfma2(Pair a, Pair b, Pair c) {                                             \
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};                                     \
  }                                                                                            \
  HW_DEVICE T __hneg(T a) { return -a; }                                                       \
  HW_DEVICE Pair __hneg2(Pair a) { return -a; }                                                \
  HW_DEVICE T __habs(T a) { return fabsf(a); }                                                 \
  HW_DEVICE bool __heq(T a, T b) { return a == b; }                                            \
  HW_DEVICE bool __hne(T a, T b) { return a != b; }                                            \
  HW_DEVICE bool __hlt(T a, T b) { return a < b; }                                             \
  HW_DEVICE bool __hle(T a, T b) { return a <= b; }                                            \
  HW_DEVICE bool __hgt(T a, T b) { return a > b; }                                             \
  HW_DEVICE bool __hge(T a, T b) { return a >= b; }                                            \
  HW_DEVICE bool __hisnan(T a) { return a != a; }                                              \
  HW_THROUGH_FLOAT(T, Pair, exp, expf)                                                         \
  HW_THROUGH_FLOAT(T, Pair, exp2, exp2f)                                                       \
  HW_THROUGH_FLOAT(T, Pair, log, logf)                                                         \
  HW_THROUGH_FLOAT(T, Pair, sqrt, sqrtf)                                                       \
  HW_THROUGH_FLOAT(T, Pair, rsqrt, rsqrtf)                                                     \
  HW_THROUGH_FLOAT(T, Pair, rcp, __frcp_rn)                                                    \
  HW_THROUGH_FLOAT(T, Pair, sin, sinf)                                                         \
  HW_THROUGH_FLOAT(T, Pair, cos, cosf)                                                         \
  HW_DEVICE T atomicAdd(T* at, T value) {                                                      \
    return hipwright::atomic_update(at, [=](T old) { return old + value; });                   \
  }                                                                                            \
  HW_DEVICE Pair atomicAdd(Pair* at, Pair value) {                                             \
    return hipwright::atomic_update(at, [=](Pair old) { return old + value; });                \
  }
// clang-format on
