// Conversions between fp32 and the types in memory. All round to nearest even.
#pragma once
#include "arch/arch.h"

constexpr int kVector = 8;  // neighbouring columns that one lane handles together
using Floats = Vec<float, kVector>;

template <class To, class From>
DEVICE Vec<To, kVector> convert(From values) {
  return __builtin_convertvector(values, Vec<To, kVector>);
}

// Drops the first element and appends `last`, so that a rolled loop can visit each in turn.
// Single moves cost no more than a packed one, which AMD's emulator reads differently.
DEVICE void shift_in(Floats& values, float last) {
  UNROLL for (int i = 0; i + 1 < kVector; ++i) values[i] =
      bits_as<float>(opaque(bits_as<int>(float(values[i + 1]))));
  values[kVector - 1] = last;
}

DEVICE int size_of(Type type) { return type <= Type::int32 ? 4 : type <= Type::bf16 ? 2 : 1; }

// fp8 or bf8 in the target's own encoding.
struct SmallFloat {
  static constexpr bool kFnuz = HW_FP8_FNUZ;
  int dropped;  // mantissa bits that fp32 has and this has not
  int rebias;   // fp32's exponent bias less this one's
  float largest;

  // By arithmetic, since AMD's emulator gets a choice between some of the constants wrong.
  static_assert(int(Type::bf8) == int(Type::fp8) + 1);
  DEVICE explicit SmallFloat(Type type)
      : dropped(20 + int(type) - int(Type::fp8)),
        rebias(120 - 8 * (dropped - 20) - kFnuz),
        largest(type == Type::bf8 ? 57344
                : kFnuz           ? 240
                                  : 448) {}

  DEVICE float decode(u32 byte) const {
    const u32 sign = byte >> 7 << 31;
    const float size = bits_as<float>((byte & 0x7f) << dropped) * power_of_two(rebias);
    const bool special = kFnuz ? byte == 0x80 : size > largest;
    const bool infinite = !kFnuz && size == 65536;
    return bits_as<float>(sign | (!special   ? bits_as<u32>(size)
                                  : infinite ? 0x7f800000
                                             : 0x7fc00000));
  }

  // Saturates, infinities included.
  DEVICE u32 encode(float value) const {
    const float size = __builtin_fminf(__builtin_fabsf(value), largest);
    const u32 bits = bits_as<u32>(size);
    // Adding a large number leaves a subnormal's rounded mantissa in the lowest bits.
    const float large = power_of_two(rebias - 126 + dropped);
    const u32 subnormal = bits_as<u32>(size + large) - bits_as<u32>(large);
    const u32 normal =
        (bits - (rebias << 23) + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
    const u32 byte = size < power_of_two(rebias - 126) ? subnormal : normal;
    if (value != value) return kFnuz ? 0x80 : 0x7f;
    return kFnuz && !byte ? 0 : byte | bits_as<u32>(value) >> 31 << 7;
  }

  DEVICE static float power_of_two(int exponent) { return bits_as<float>((exponent + 127) << 23); }
};

DEVICE Floats widen(Vec<u32, kVector> raw, Type type) {
  return type == Type::fp32 ? bits_as<Floats>(raw) : convert<float>(convert<int>(raw));
}

DEVICE Floats widen(Vec<u16, kVector> raw, Type type) {
  if (type == Type::fp16) return convert<float>(bits_as<Vec<_Float16, kVector>>(raw));
  const Chunk pairs = bits_as<Chunk>(raw);
  return bits_as<Floats>(
      __builtin_shufflevector(pairs << 16, pairs & 0xffff0000u, 0, 4, 1, 5, 2, 6, 3, 7));
}

DEVICE float widen(u8 byte, Type type) {
  return type == Type::int8 ? (signed char)byte : SmallFloat(type).decode(byte);
}

DEVICE Vec<u16, kVector> round_to_16_bits(Floats values, Type type) {
  if (type == Type::fp16) return bits_as<Vec<u16, kVector>>(convert<_Float16>(values));
  return round_to_bf16(values);
}

DEVICE u8 round_to_8_bits(float value, Type type) {
  if (type != Type::int8) return SmallFloat(type).encode(value);
  return int(__builtin_rintf(__builtin_fminf(__builtin_fmaxf(value, -128), 127)));
}
