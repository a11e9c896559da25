// The matrix instructions as the hardware does them, with its own lane layouts.
#pragma once
#include "simulator/simulator.h"

namespace simulator {

struct Position {
  int row, col;
};

inline int wave_size(Instruction what) { return what.generation == Generation::mfma ? 64 : 32; }
inline int sum_slots(Instruction what) { return what.size * what.size / wave_size(what); }

inline int size_of(Element element) {
  if (element == Element::float32) return 4;
  return element == Element::float16 || element == Element::bfloat16 ? 2 : 1;
}

inline int operand_slots(Instruction what) {
  return what.generation == Generation::wmma11 ? what.k : what.size * what.k / wave_size(what);
}

// Row and k of the first operand; the second is its transpose.
inline Position operand_position(Instruction what, int lane, int slot) {
  const int row = lane % what.size, group = lane / what.size;
  if (what.generation == Generation::wmma11) return {row, slot};
  if (what.generation == Generation::wmma12 && size_of(what.first) == 2) {
    return {row, slot / 4 * 8 + group * 4 + slot % 4};
  }
  return {row, group * operand_slots(what) + slot};
}

inline Position sum_position(Instruction what, int lane, int slot) {
  const int col = lane % what.size, group = lane / what.size;
  if (what.generation == Generation::wmma11) return {2 * slot + group, col};
  if (what.generation == Generation::wmma12) return {8 * group + slot, col};
  return {slot / 4 * (256 / what.size) + 4 * group + slot % 4, col};
}

struct LaneOperands {
  const void *firsts, *seconds;
  void* sums;
};

class MatrixUnit {
 public:
  // Returns what is wrong with the operands, if anything.
  const char* multiply(const Multiplication& what, const LaneOperands* lanes) {
    const Instruction instruction = what.instruction;
    const int depth = instruction.k * what.repeats, size = instruction.size;
    const int larger = what.firsts > what.seconds ? what.firsts : what.seconds;
    if (larger * size * depth > kCapacity)
      return "multiplied more than the simulator holds at once";
    map_lanes(instruction);
    if (!gather(what, instruction.first, what.firsts, lanes, &LaneOperands::firsts, firsts_) ||
        !gather(what, instruction.second, what.seconds, lanes, &LaneOperands::seconds, seconds_)) {
      return "gave a gfx11 WMMA different operands in the two halves of a wave";
    }
    for (int s = 0; s < what.seconds; ++s) {
      for (int f = 0; f < what.firsts; ++f) {
        product(firsts_ + f * size * depth, seconds_ + s * size * depth, size, depth);
        accumulate(instruction, lanes, s * what.firsts + f);
      }
    }
    return nullptr;
  }

 private:
  static constexpr int kCapacity = 1 << 15;
  typedef float Eight __attribute__((ext_vector_type(8), aligned(4)));
  typedef float Four __attribute__((ext_vector_type(4), aligned(4)));

  static float small_float(Element element, int byte) {
    const bool e4m3 = element == Element::float8_e4m3fn || element == Element::float8_e4m3fnuz;
    const bool fnuz = element == Element::float8_e4m3fnuz || element == Element::float8_e5m2fnuz;
    const int mantissa_bits = e4m3 ? 3 : 2, bias = (e4m3 ? 7 : 15) + fnuz, magnitude = byte & 0x7f;
    if (fnuz ? byte == 0x80 : magnitude > (e4m3 ? 0x7e : 0x7c)) return __builtin_nanf("");
    const int exponent = magnitude >> mantissa_bits,
              mantissa = magnitude & ((1 << mantissa_bits) - 1);
    float value = exponent ? mantissa + (1 << mantissa_bits) : 2 * mantissa;
    value *= __builtin_bit_cast(float, (127 + exponent - bias - mantissa_bits) << 23);
    if (element == Element::float8_e5m2 && magnitude == 0x7c) value = __builtin_inff();
    return byte & 0x80 ? -value : value;
  }

  void decode(Element element, const void* from, int count, float* to) {
    if (element == Element::float32) {
      for (int i = 0; i < count; ++i) to[i] = ((const float*)from)[i];
    } else if (element == Element::float16) {
      for (int i = 0; i < count; ++i) to[i] = ((const _Float16*)from)[i];
    } else if (element == Element::bfloat16) {
      for (int i = 0; i < count; ++i)
        to[i] = __builtin_bit_cast(float, ((const unsigned short*)from)[i] << 16);
    } else {
      float* table = byte_values_[int(element)];
      for (int byte = table[1] ? 256 : 0; byte < 256; ++byte) {
        table[byte] = element == Element::int8 ? (signed char)byte : small_float(element, byte);
      }
      for (int i = 0; i < count; ++i) to[i] = table[((const unsigned char*)from)[i]];
    }
  }

  void map_lanes(Instruction what) {
    if (!__builtin_memcmp(&what, &mapped_, sizeof what)) return;
    mapped_ = what;
    for (int lane = 0; lane < wave_size(what); ++lane) {
      for (int slot = 0; slot < operand_slots(what); ++slot) {
        const auto [row, k] = operand_position(what, lane, slot);
        operand_index_[lane][slot] = k * what.size + row;
      }
      for (int slot = 0; slot < sum_slots(what); ++slot) {
        const auto [row, col] = sum_position(what, lane, slot);
        sum_index_[lane][slot] = col * what.size + row;
      }
    }
  }

  // Lays fragments out as [fragment][k][row].
  bool gather(const Multiplication& what, Element element, int fragments, const LaneOperands* lanes,
              const void* LaneOperands::* operand, float* to) {
    const Instruction instruction = what.instruction;
    const int slots = operand_slots(instruction), operands = fragments * what.repeats;
    const bool mirrored = instruction.generation == Generation::wmma11;
    for (int lane = 0; lane < (mirrored ? 16 : wave_size(instruction)); ++lane) {
      const void* from = lanes[lane].*operand;
      if (mirrored &&
          __builtin_memcmp(from, lanes[lane + 16].*operand, operands * slots * size_of(element))) {
        return false;
      }
      decode(element, from, operands * slots, decoded_);
      for (int slot = 0; slot < slots; ++slot) {
        float* place = to + operand_index_[lane][slot];
        for (int i = 0; i < operands; ++i)
          place[i * instruction.size * instruction.k] = decoded_[i * slots + slot];
      }
    }
    return true;
  }

  // product_[col][row]. Sums of one instruction's int8 products are exact in fp32.
  void product(const float* first, const float* second, int size, int depth) {
    for (int col = 0; col < size; col += 8) {
      for (int row = 0; row < size; row += 8) {
        Eight sums[8] = {};
        for (int k = 0; k < depth; ++k) {
          const Eight rows = *(const Eight*)(first + k * size + row);
          _Pragma("unroll") for (int j = 0; j < 8; ++j) sums[j] +=
              rows * second[k * size + col + j];
        }
        _Pragma("unroll") for (int j = 0; j < 8; ++j) *
            (Eight*)(product_ + (col + j) * size + row) = sums[j];
      }
    }
  }

  void accumulate(Instruction what, const LaneOperands* lanes, int fragment) {
    const int slots = sum_slots(what);
    for (int lane = 0; lane < wave_size(what); ++lane) {
      const short* at = sum_index_[lane];
      float* sums = (float*)lanes[lane].sums + fragment * slots;
      if (what.first == Element::int8) {
        for (int slot = 0; slot < slots; ++slot) ((unsigned*)sums)[slot] += int(product_[at[slot]]);
        continue;
      }
      for (int slot = 0; slot < slots; slot += 4, at += 4) {
        *(Four*)(sums + slot) +=
            Four{product_[at[0]], product_[at[1]], product_[at[2]], product_[at[3]]};
      }
    }
  }

  Instruction mapped_;
  short operand_index_[64][32], sum_index_[64][16];
  float byte_values_[8][256];
  float firsts_[kCapacity], seconds_[kCapacity], decoded_[kCapacity / 16], product_[32 * 32];
};

}  // namespace simulator
