// Hopper's warpgroup matrix instruction, on 64 rows by HW_WAVE_N columns.
#pragma once
#include "config.h"

namespace wgmma {

constexpr int kRows = 64, kThreads = 128;
constexpr int kStepBytes = 32;  // of K, in one instruction
constexpr int kLineBytes = 128, kSwizzleBytes = 8 * kLineBytes;
static_assert(kTileKBytes == kLineBytes);

// Sum i of a lane is at row lane / 4 + 8 * (i / 2 % 2), column 8 * (i / 4) + 2 * (lane % 4) + i
// % 2.
constexpr int kSums = kWaveN / 2;
using Sums = float[kSums];  // the bits of int32 sums, for int8

// An operand in LDS is lines of 128 bytes, whose chunks are swizzled by the line's number. Along K
// a line is one row. Across K it is 64 rows at one k, and each 64 rows follow the last.
template <bool AlongK>
DEVICE u64 operand(int lds_offset, int step) {
  constexpr u64 kBlockBytes = AlongK ? 16 : kTileK * kLineBytes;
  constexpr int kAdvance = AlongK ? kStepBytes : kStepBytes / kElementBytes * kLineBytes;
  const u32 start = (lds_address(lds_offset) & 0x3ffff) / 16 + step * kAdvance / 16;
  return start | kBlockBytes / 16 << 16 | u64(kSwizzleBytes / 16) << 32 | u64(1) << 62;
}

// Inline assembly has to spell every register.
// clang-format off
#define REGISTERS_16 "%2, %3, %4, %5, %6, %7, %8, %9"
#define REGISTERS_32 REGISTERS_16 ", %10, %11, %12, %13, %14, %15, %16, %17"
#define REGISTERS_48 REGISTERS_32 ", %18, %19, %20, %21, %22, %23, %24, %25"
#define REGISTERS_64 REGISTERS_48 ", %26, %27, %28, %29, %30, %31, %32, %33"
#define REGISTERS_80 REGISTERS_64 ", %34, %35, %36, %37, %38, %39, %40, %41"
#define REGISTERS_96 REGISTERS_80 ", %42, %43, %44, %45, %46, %47, %48, %49"
#define REGISTERS_112 REGISTERS_96 ", %50, %51, %52, %53, %54, %55, %56, %57"
#define REGISTERS_128 REGISTERS_112 ", %58, %59, %60, %61, %62, %63, %64, %65"
#define REGISTERS_144 REGISTERS_128 ", %66, %67, %68, %69, %70, %71, %72, %73"
#define REGISTERS_160 REGISTERS_144 ", %74, %75, %76, %77, %78, %79, %80, %81"
#define REGISTERS_176 REGISTERS_160 ", %82, %83, %84, %85, %86, %87, %88, %89"
#define REGISTERS_192 REGISTERS_176 ", %90, %91, %92, %93, %94, %95, %96, %97"
#define REGISTERS_208 REGISTERS_192 ", %98, %99, %100, %101, %102, %103, %104, %105"
#define REGISTERS_224 REGISTERS_208 ", %106, %107, %108, %109, %110, %111, %112, %113"
#define REGISTERS_240 REGISTERS_224 ", %114, %115, %116, %117, %118, %119, %120, %121"
#define REGISTERS_256 REGISTERS_240 ", %122, %123, %124, %125, %126, %127, %128, %129"
#define FOUR_FROM(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_FROM(i) FOUR_FROM(i), FOUR_FROM(i + 4)
#define SUMS_16 SUMS_FROM(0)
#define SUMS_32 SUMS_16, SUMS_FROM(8)
#define SUMS_48 SUMS_32, SUMS_FROM(16)
#define SUMS_64 SUMS_48, SUMS_FROM(24)
#define SUMS_80 SUMS_64, SUMS_FROM(32)
#define SUMS_96 SUMS_80, SUMS_FROM(40)
#define SUMS_112 SUMS_96, SUMS_FROM(48)
#define SUMS_128 SUMS_112, SUMS_FROM(56)
#define SUMS_144 SUMS_128, SUMS_FROM(64)
#define SUMS_160 SUMS_144, SUMS_FROM(72)
#define SUMS_176 SUMS_160, SUMS_FROM(80)
#define SUMS_192 SUMS_176, SUMS_FROM(88)
#define SUMS_208 SUMS_192, SUMS_FROM(96)
#define SUMS_224 SUMS_208, SUMS_FROM(104)
#define SUMS_240 SUMS_224, SUMS_FROM(112)
#define SUMS_256 SUMS_240, SUMS_FROM(120)
#define WGMMA(options)                                                                           \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" STRING(HW_WAVE_N) "k" STRING(HW_MATRIX_K) "." \
               STRING(HW_INSTRUCTION) " {" CONCAT(REGISTERS_, HW_WAVE_N) "}, %0, %1, "           \
               "%[add]" options ";"                                                              \
               : "+l"(a), "+l"(b), CONCAT(SUMS_, HW_WAVE_N)                                      \
               : [add] "n"(int(Add)), [a_across] "n"(int(!kAAlongK)), [b_across] "n"(int(!kBAlongK)))
// clang-format on

// Starts sums = a * b, or sums += a * b.
template <bool Add>
DEVICE void start(Sums& sums, u64 a, u64 b) {
  if constexpr (kInput == Type::int8)
    WGMMA("");
  else if constexpr (kElementBytes == 1)
    WGMMA(", 1, 1");
  else
    WGMMA(", 1, 1, %[a_across], %[b_across]");
}

DEVICE void begin_batch() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void end_batch() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Unfinished>
DEVICE void await_batches() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Unfinished) : "memory");
}

// The compiler does not know that the instruction is asynchronous. No use of `sums` crosses this.
DEVICE void pin(Sums& sums) { asm volatile("" : CONCAT(SUMS_, HW_WAVE_N)::"memory"); }

}  // namespace wgmma
