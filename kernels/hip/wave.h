// Shuffles and votes. Each takes its caller's line, by which the simulator tells branches apart.
#pragma once

constexpr int warpSize = HW_WAVE_SIZE;
#ifndef __AMDGCN_WAVEFRONT_SIZE__
#define __AMDGCN_WAVEFRONT_SIZE__ HW_WAVE_SIZE
#endif
#ifndef __AMDGCN_WAVEFRONT_SIZE
#define __AMDGCN_WAVEFRONT_SIZE HW_WAVE_SIZE
#endif
#define HW_LINE unsigned line = __builtin_LINE()

namespace hipwright {

template <class T>
HW_DEVICE T of_lane(T value, int from, unsigned line) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof value);
  for (int& word : words) word = word_of_lane(word, from, line);
  __builtin_memcpy(&value, words, sizeof value);
  return value;
}

// From a place in this lane's group of `width`; a place outside it gives the lane's own value.
template <class T>
HW_DEVICE T of_place(T value, unsigned place, int width, unsigned line) {
  return of_lane(value, place < unsigned(width) ? (lane() & -width) + place : lane(), line);
}

}  // namespace hipwright

HW_DEVICE unsigned __lane_id() { return hipwright::lane(); }

#define HW_SHUFFLE(name, place)                                                                 \
  template <class T>                                                                            \
  HW_DEVICE T name(T value, int by, int width = warpSize, HW_LINE) {                            \
    const int own = hipwright::lane() & (width - 1);                                            \
    return hipwright::of_place(value, place, width, line);                                      \
  }                                                                                             \
  template <class T>                                                                            \
  HW_DEVICE T name##_sync(unsigned long long, T value, int by, int width = warpSize, HW_LINE) { \
    return name(value, by, width, line);                                                        \
  }

// clang-format off
HW_SHUFFLE(__shfl, by & (width - 1))
HW_SHUFFLE(__shfl_up, own - by)
HW_SHUFFLE(__shfl_down, own + by)
HW_SHUFFLE(__shfl_xor, own ^ by)
// clang-format on

HW_DEVICE unsigned long long __ballot(int vote, HW_LINE) { return hipwright::ballot(vote, line); }
HW_DEVICE unsigned long long __activemask(HW_LINE) { return __ballot(true, line); }
HW_DEVICE int __any(int vote, HW_LINE) { return __ballot(vote, line) != 0; }
HW_DEVICE int __all(int vote, HW_LINE) { return !__any(!vote, line); }

HW_DEVICE unsigned long long __ballot_sync(unsigned long long mask, int vote, HW_LINE) {
  return __ballot(vote, line) & mask;
}
HW_DEVICE int __any_sync(unsigned long long mask, int vote, HW_LINE) {
  return __ballot_sync(mask, vote, line) != 0;
}
HW_DEVICE int __all_sync(unsigned long long mask, int vote, HW_LINE) {
  return !__any_sync(mask, !vote, line);
}

HW_DEVICE void __syncwarp(unsigned long long = ~0ull, HW_LINE) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __ballot(true, line);
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
