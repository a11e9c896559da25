// The compiler's AMDGPU builtins, for the simulator.
#pragma once

#define __builtin_amdgcn_s_barrier() hw_simulator->barrier()
#define __builtin_amdgcn_wave_barrier() (void)hipwright::ballot(false, __LINE__)
#define __builtin_amdgcn_fence(...) (void)0
#define __builtin_amdgcn_sched_barrier(mask) (void)0
#define __builtin_amdgcn_sched_group_barrier(...) (void)0
#define __builtin_amdgcn_s_setprio(priority) (void)0
#define __builtin_amdgcn_s_waitcnt(counts) (void)0
#define __builtin_amdgcn_wavefrontsize() HW_WAVE_SIZE
#define __builtin_amdgcn_workitem_id_x() hipwright::thread_index().x
#define __builtin_amdgcn_workitem_id_y() hipwright::thread_index().y
#define __builtin_amdgcn_workitem_id_z() hipwright::thread_index().z
#define __builtin_amdgcn_workgroup_id_x() hipwright::block_index().x
#define __builtin_amdgcn_workgroup_id_y() hipwright::block_index().y
#define __builtin_amdgcn_workgroup_id_z() hipwright::block_index().z
#define __builtin_amdgcn_ballot_w32(vote) unsigned(hipwright::ballot(vote, __LINE__))
#define __builtin_amdgcn_ballot_w64(vote) hipwright::ballot(vote, __LINE__)
#define __builtin_amdgcn_readlane(value, from) hipwright::of_lane(value, from, __LINE__)
#define __builtin_amdgcn_readfirstlane(value) \
  hipwright::of_lane(value, __builtin_ctzll(hipwright::ballot(true, __LINE__)), __LINE__)
#define __builtin_amdgcn_ds_bpermute(byte, word) \
  hipwright::word_of_lane(word, (byte) >> 2, __LINE__)
#define __builtin_amdgcn_rcpf(x) (1 / float(x))
#define __builtin_amdgcn_rsqf(x) (1 / __builtin_sqrtf(x))
#define __builtin_amdgcn_sqrtf(x) __builtin_sqrtf(x)
#define __builtin_amdgcn_exp2f(x) __builtin_exp2f(x)
#define __builtin_amdgcn_logf(x) __builtin_log2f(x)

namespace hipwright {

using enum simulator::Element;
using enum simulator::Generation;
template <class T, int N>
using Lanes = T __attribute__((ext_vector_type(N)));

// The GPU's compiler has already checked the types of the operands.
template <simulator::Instruction What, class Operand, class Sums>
Sums multiply(Operand a, Operand b, Sums sums) {
  static constexpr simulator::Multiplication kOnce{What};
  hw_simulator->multiply(&kOnce, &a, &b, &sums);
  return sums;
}

// Its sums are fp16, in the low or the high half of each register.
template <class Operand, class Sums>
Sums wmma11_into_halves(Operand a, Operand b, Sums halves, bool high) {
  Lanes<float, 8> sums;
  for (int i = 0; i < 8; ++i) sums[i] = halves[2 * i + high];
  sums = multiply<{wmma11, 16, float16, float16}>(a, b, sums);
  for (int i = 0; i < 8; ++i) halves[2 * i + high] = sums[i];
  return halves;
}

}  // namespace hipwright

#define __builtin_amdgcn_wmma_f16_16x16x16_f16_w32 hipwright::wmma11_into_halves

// Lane broadcasts (cbsz, abid, blgp), unsigned bytes and clamping are not simulated, and trap.
#define HW_MFMA(sum, size, k, suffix, first, second)                                               \
  template <class Operand, class Sums>                                                             \
  Sums __builtin_amdgcn_mfma_##sum##_##size##x##size##x##k##suffix(Operand a, Operand b, Sums c,   \
                                                                   int cbsz, int abid, int blgp) { \
    using namespace hipwright;                                                                     \
    if (cbsz || abid || blgp) __builtin_trap();                                                    \
    return multiply<{mfma, k, first, second, size}>(a, b, c);                                      \
  }
#define HW_MFMAS(sum, k16, k32, ...) \
  HW_MFMA(sum, 16, k16, __VA_ARGS__) HW_MFMA(sum, 32, k32, __VA_ARGS__)
#define HW_WMMA(name, generation, first, second)                                 \
  template <class Operand, class Sums>                                           \
  Sums __builtin_amdgcn_wmma_f32_16x16x16_##name(Operand a, Operand b, Sums c) { \
    using namespace hipwright;                                                   \
    return multiply<{generation, 16, first, second}>(a, b, c);                   \
  }
#define HW_INTEGER_WMMA(name, generation)                                                 \
  template <class Operand, class Sums>                                                    \
  Sums __builtin_amdgcn_wmma_i32_16x16x16_##name(bool a_signed, Operand a, bool b_signed, \
                                                 Operand b, Sums c, bool clamp) {         \
    using namespace hipwright;                                                            \
    if (!a_signed || !b_signed || clamp) __builtin_trap();                                \
    return multiply<{generation, 16, int8, int8}>(a, b, c);                               \
  }
#if HW_FP8_FNUZ
#define HW_FP8 float8_e4m3fnuz
#define HW_BF8 float8_e5m2fnuz
#else
#define HW_FP8 float8_e4m3fn
#define HW_BF8 float8_e5m2
#endif

// clang-format off
HW_MFMAS(f32, 4, 2, f32, float32, float32)
HW_MFMAS(f32, 16, 8, f16, float16, float16)
HW_MFMAS(f32, 32, 16, _f16, float16, float16)
HW_MFMAS(f32, 8, 4, bf16, bfloat16, bfloat16)
HW_MFMAS(f32, 16, 8, bf16_1k, bfloat16, bfloat16)
HW_MFMAS(f32, 32, 16, _bf16, bfloat16, bfloat16)
HW_MFMAS(f32, 32, 16, _fp8_fp8, HW_FP8, HW_FP8)
HW_MFMAS(f32, 32, 16, _fp8_bf8, HW_FP8, HW_BF8)
HW_MFMAS(f32, 32, 16, _bf8_fp8, HW_BF8, HW_FP8)
HW_MFMAS(f32, 32, 16, _bf8_bf8, HW_BF8, HW_BF8)
HW_MFMAS(i32, 16, 8, i8, int8, int8)
HW_MFMAS(i32, 32, 16, _i8, int8, int8)
HW_MFMAS(i32, 64, 32, _i8, int8, int8)
HW_WMMA(f16_w32, wmma11, float16, float16)
HW_WMMA(bf16_w32, wmma11, bfloat16, bfloat16)
HW_WMMA(f16_w32_gfx12, wmma12, float16, float16)
HW_WMMA(bf16_w32_gfx12, wmma12, bfloat16, bfloat16)
HW_WMMA(fp8_fp8_w32_gfx12, wmma12, HW_FP8, HW_FP8)
HW_WMMA(fp8_bf8_w32_gfx12, wmma12, HW_FP8, HW_BF8)
HW_WMMA(bf8_fp8_w32_gfx12, wmma12, HW_BF8, HW_FP8)
HW_WMMA(bf8_bf8_w32_gfx12, wmma12, HW_BF8, HW_BF8)
HW_INTEGER_WMMA(iu8_w32, wmma11)
HW_INTEGER_WMMA(iu8_w32_gfx12, wmma12)
// clang-format on
