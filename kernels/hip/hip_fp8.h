// 8-bit floats, converted in software. A value that is too large saturates.
#pragma once
#include "hip/hip_runtime.h"

using __hip_fp8_storage_t = unsigned char;

namespace hipwright {

template <int MantissaBits, bool Fnuz>
struct Float8 {
  __hip_fp8_storage_t __x;

  Float8() = default;

  HW_DEVICE Float8(float value) {
    constexpr int kLargest = Fnuz ? 0x7f : MantissaBits == 3 ? 0x7e : 0x7b;
    const float size = fminf(fabsf(value), 65536);
    const int exponent = max(__float_as_int(size) >> 23, 128 - kBias) - 127;
    const int steps = rintf(ldexpf(size, MantissaBits - exponent));
    const int magnitude = min(((exponent + kBias - 1) << MantissaBits) + steps, kLargest);
    const bool negative = __float_as_int(value) < 0 && (magnitude || !Fnuz);
    __x = value != value ? (Fnuz ? 0x80 : 0x7f) : magnitude | negative << 7;
  }

  HW_DEVICE operator float() const {
    const int magnitude = __x & 0x7f, exponent = max(magnitude >> MantissaBits, 1);
    const int steps = magnitude - ((exponent - 1) << MantissaBits);
    float size = ldexpf(steps, exponent - kBias - MantissaBits);
    if (!Fnuz && MantissaBits == 2 && magnitude == 0x7c) size = INFINITY;
    if (Fnuz ? __x == 0x80 : magnitude > (MantissaBits == 3 ? 0x7e : 0x7c)) size = NAN;
    return __x & 0x80 ? -size : size;
  }

 private:
  static constexpr int kBias = (MantissaBits == 3 ? 7 : 15) + Fnuz;
};

}  // namespace hipwright

// clang-format off
struct __hip_fp8_e4m3 : hipwright::Float8<3, false> { using Float8::Float8; };
struct __hip_fp8_e5m2 : hipwright::Float8<2, false> { using Float8::Float8; };
struct __hip_fp8_e4m3_fnuz : hipwright::Float8<3, true> { using Float8::Float8; };
struct __hip_fp8_e5m2_fnuz : hipwright::Float8<2, true> { using Float8::Float8; };
// clang-format on
