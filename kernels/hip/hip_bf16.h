#pragma once
#include "hip/sixteen_bits.h"

// Arithmetic happens in float, and is rounded to nearest even when it is stored.
struct __hip_bfloat16 {
  unsigned short data;

  __hip_bfloat16() = default;
  template <class Number>
    requires std::is_convertible_v<Number, float>
  constexpr __hip_bfloat16(Number number) {
    const float value = number;
    const unsigned bits = __builtin_bit_cast(unsigned, value);
    data = value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  constexpr operator float() const { return __builtin_bit_cast(float, unsigned(data) << 16); }
  constexpr __hip_bfloat16& operator+=(float other) { return *this = *this + other; }
  constexpr __hip_bfloat16& operator-=(float other) { return *this = *this - other; }
  constexpr __hip_bfloat16& operator*=(float other) { return *this = *this * other; }
  constexpr __hip_bfloat16& operator/=(float other) { return *this = *this / other; }
};

using __hip_bfloat162 = HIP_vector_type<__hip_bfloat16, 2>;

HW_SIXTEEN_BITS(__hip_bfloat16, __hip_bfloat162, bfloat16)
