// AMD's 16x16 matrix instructions: what each lane feeds them, and what it gets back.
//
// Both operands are given as rows along K, and a lane always reads whole chunks. That deals K to
// the lanes in another order than the instruction's, but in the same order for A and for B.
#pragma once
#include "config.h"

namespace matrix_core {

enum class Generation { mfma, wmma11, wmma12 };
constexpr Generation kGeneration = Generation::HW_MATRIX;
constexpr int kSize = 16;

// On gfx11 both halves of a wave hold all of K. Elsewhere each 16 lanes hold a part.
constexpr int kLaneGroups = kGeneration == Generation::wmma11 ? 1 : kWave / kSize;
constexpr int kOperandBytes = HW_MATRIX_K * kElementBytes / kLaneGroups;
constexpr int kFragmentChunks = (kOperandBytes + kChunkBytes - 1) / kChunkBytes;
constexpr int kStepChunks = kFragmentChunks * kLaneGroups;  // of K, in one `multiply`
constexpr int kRepeats = kFragmentChunks * kChunkBytes / kOperandBytes;
constexpr int kSlots = kSize * kSize / kWave;
constexpr int kAccumulators = kGeneration == Generation::mfma ? 256 : 0;  // a lane's AGPRs

using Fragment = Vec<u32, 4 * kFragmentChunks>;
using Sums = Vec<float, kSlots>;  // the bits of int32 sums, for int8

DEVICE int fragment_row(u32 lane) { return lane % kSize; }
DEVICE int fragment_chunk(u32 lane) { return lane / kSize % kLaneGroups * kFragmentChunks; }

// How to gather a fragment from pieces of LDS.
template <int PieceBytes, bool OfA, int Rows = kSize>
struct Gather {
  static constexpr int kPerChunk = kChunkBytes / PieceBytes;
  static constexpr int kPieces = kFragmentChunks * kPerChunk, kStepPieces = kStepChunks * kPerChunk;

  DEVICE static u32 row(u32 lane, int) { return fragment_row(lane); }
  DEVICE static u32 k(u32 lane, int piece) { return fragment_chunk(lane) * kPerChunk + piece; }

  DEVICE static Fragment read(auto offset_of_piece) {
    Vec<u32, PieceBytes / 4> pieces[kPieces];
    UNROLL for (int p = 0; p < kPieces; ++p) pieces[p] =
        lds_read<Vec<u32, PieceBytes / 4>>(offset_of_piece(p));
    return __builtin_bit_cast(Fragment, pieces);
  }
};

// B goes in as the instruction's first operand, so that a lane's sums lie along one row.
constexpr int kRun = kGeneration == Generation::wmma11 ? 1 : 4;  // slots that are neighbours
DEVICE int sum_row(u32 lane, int) { return lane % kSize; }
DEVICE int sum_col(u32 lane, int slot) {
  return kGeneration == Generation::wmma11 ? 2 * slot + lane / kSize : lane / kSize * kSlots + slot;
}

#ifdef __AMDGCN__

template <class T, int Bytes>
constexpr auto kOperandOf = Vec<T, Bytes / sizeof(T)>{};

// The type in which the compiler's builtin wants a lane's operand.
template <Type Input, int Bytes>
DEVICE auto operand_type() {
  if constexpr (Input == Type::fp32)
    return float{};
  else if constexpr (Input == Type::fp16)
    return kOperandOf<_Float16, Bytes>;
  else if constexpr (Input == Type::bf16 && HW_MATRIX_K == 32)
    return kOperandOf<__bf16, Bytes>;
  else if constexpr (Input == Type::bf16)
    return kOperandOf<short, Bytes>;
  else if constexpr (Bytes == 4)
    return int{};
  else if constexpr (Bytes == 8 && kGeneration == Generation::mfma)
    return long{};
  else
    return kOperandOf<int, Bytes>;
}

template <class Operand>
DEVICE Sums instruction(Operand first, Operand second, Sums sums) {
  constexpr bool kIntegers = kInput == Type::int8 && sizeof(Operand);
  using Integers = Vec<int, kSlots>;
#define INSTRUCTION CONCAT(__builtin_amdgcn_, HW_INSTRUCTION)
  if constexpr (kGeneration == Generation::mfma && kIntegers)
    return bits_as<Sums>(INSTRUCTION(first, second, bits_as<Integers>(sums), 0, 0, 0));
  else if constexpr (kGeneration == Generation::mfma && sizeof(Operand))
    return INSTRUCTION(first, second, sums, 0, 0, 0);
  else if constexpr (kIntegers)
    return bits_as<Sums>(INSTRUCTION(true, first, true, second, bits_as<Integers>(sums), false));
  else
    return INSTRUCTION(first, second, sums);
}

// sums[i][j] += a[i] * b[j], for Rows fragments of A.
template <int Rows, int Cols, int UsedCols = kSize>
DEVICE void multiply(Sums (*sums)[Cols], const Fragment* a, const Fragment (&b)[Cols]) {
  struct Operands {
    decltype(operand_type<kInput, kOperandBytes>()) part[kRepeats];
  };
  UNROLL for (int r = 0; r < kRepeats; ++r) {
    UNROLL for (int i = 0; i < Rows; ++i) {
      UNROLL for (int j = 0; j < Cols; ++j) {
        sums[i][j] = instruction(bits_as<Operands>(b[j]).part[r], bits_as<Operands>(a[i]).part[r],
                                 sums[i][j]);
      }
    }
  }
}

#else

template <int Rows, int Cols, int UsedCols = kSize>
DEVICE void multiply(Sums (*sums)[Cols], const Fragment* a, const Fragment (&b)[Cols]) {
  static constexpr simulator::Multiplication kWhat{
      .instruction = {simulator::Generation::HW_MATRIX, HW_MATRIX_K,
                      simulator::Element::HW_FIRST_ENCODING,
                      simulator::Element::HW_SECOND_ENCODING},
      .firsts = Cols,
      .seconds = Rows,
      .repeats = kRepeats};
  hw_simulator->multiply(&kWhat, b, a, sums);
}

#endif

}  // namespace matrix_core
