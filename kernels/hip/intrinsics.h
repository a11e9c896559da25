// HIP's own scalar functions: min and max, bit counts, reinterpretation and fast math.
#pragma once
#include <stdlib.h>
#include <string.h>

namespace hipwright {
template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <class T>
using Same = std::common_type_t<T>;  // keeps an argument from deciding T
}  // namespace hipwright

// As fmin and fmax do, these prefer a number to a NaN.
template <hipwright::Number A, hipwright::Number B, class T = std::common_type_t<A, B>>
constexpr T min(A a, B b) {
  return T(b) < T(a) || a != a ? T(b) : T(a);
}

template <hipwright::Number A, hipwright::Number B, class T = std::common_type_t<A, B>>
constexpr T max(A a, B b) {
  return T(b) > T(a) || a != a ? T(b) : T(a);
}

template <class T>
HW_DEVICE T __ldg(const T* from) {
  return *from;
}

HW_DEVICE unsigned __popc(unsigned x) { return __builtin_popcount(x); }
HW_DEVICE unsigned __popcll(unsigned long long x) { return __builtin_popcountll(x); }
HW_DEVICE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
HW_DEVICE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
HW_DEVICE unsigned __ffs(int x) { return __builtin_ffs(x); }
HW_DEVICE unsigned __ffsll(long long x) { return __builtin_ffsll(x); }
HW_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
HW_DEVICE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
HW_DEVICE int __mulhi(int a, int b) { return 1ll * a * b >> 32; }
HW_DEVICE unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }

HW_DEVICE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
HW_DEVICE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
HW_DEVICE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
HW_DEVICE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
HW_DEVICE long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
HW_DEVICE double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
HW_DEVICE int __float2int_rn(float x) { return rintf(x); }
HW_DEVICE int __float2int_rz(float x) { return x; }
HW_DEVICE int __float2int_rd(float x) { return floorf(x); }
HW_DEVICE int __float2int_ru(float x) { return ceilf(x); }
HW_DEVICE float __int2float_rn(int x) { return x; }

HW_DEVICE float __fadd_rn(float a, float b) { return a + b; }
HW_DEVICE float __fsub_rn(float a, float b) { return a - b; }
HW_DEVICE float __fmul_rn(float a, float b) { return a * b; }
HW_DEVICE float __fdiv_rn(float a, float b) { return a / b; }
HW_DEVICE float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
HW_DEVICE float __frcp_rn(float x) { return 1 / x; }
HW_DEVICE float __fsqrt_rn(float x) { return sqrtf(x); }
HW_DEVICE float __frsqrt_rn(float x) { return 1 / sqrtf(x); }
HW_DEVICE float __fdividef(float a, float b) { return a * __builtin_amdgcn_rcpf(b); }
HW_DEVICE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

// The C library has declared these names for itself.
#define rsqrtf(x) __builtin_amdgcn_rsqf(x)
#define rsqrt(x) (1 / std::sqrt(x))
#define __expf(x) __builtin_amdgcn_exp2f(1.44269504f * float(x))
#define __exp10f(x) __builtin_amdgcn_exp2f(3.32192809f * float(x))
#define __log2f(x) __builtin_amdgcn_logf(x)
#define __logf(x) (0.69314718f * __log2f(x))
#define __log10f(x) (0.30103f * __log2f(x))
#define __powf(x, y) __builtin_amdgcn_exp2f(float(y) * __log2f(x))
#define __sinf(x) __builtin_sinf(x)
#define __cosf(x) __builtin_cosf(x)
#define __sincosf(x, sine, cosine) sincosf(x, sine, cosine)
