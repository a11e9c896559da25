// Atomics on global memory and LDS. As in HIP, they are relaxed and span the device.
#pragma once
#include "hip/intrinsics.h"

#define HW_ATOMIC(name, operation)                                                          \
  template <class T>                                                                        \
  HW_DEVICE T name(T* at, hipwright::Same<T> value) {                                       \
    return __scoped_atomic_##operation(at, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); \
  }

// clang-format off
HW_ATOMIC(atomicAdd, fetch_add)
HW_ATOMIC(unsafeAtomicAdd, fetch_add)
HW_ATOMIC(atomicSub, fetch_sub)
HW_ATOMIC(atomicMin, fetch_min)
HW_ATOMIC(atomicMax, fetch_max)
HW_ATOMIC(atomicAnd, fetch_and)
HW_ATOMIC(atomicOr, fetch_or)
HW_ATOMIC(atomicXor, fetch_xor)
HW_ATOMIC(atomicExch, exchange_n)
// clang-format on

template <class T>
HW_DEVICE T atomicCAS(T* at, hipwright::Same<T> expected, hipwright::Same<T> value) {
  __scoped_atomic_compare_exchange(at, &expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                   __MEMORY_SCOPE_DEVICE);
  return expected;
}

namespace hipwright {

// Replaces a value with `next` of it, and returns the old one.
template <class T, class Next>
HW_DEVICE T atomic_update(T* at, Next next) {
  using Bits = std::conditional_t<sizeof(T) == 2, unsigned short, unsigned>;
  for (Bits seen = *(volatile Bits*)at;;) {
    const T old = __builtin_bit_cast(T, seen);
    const Bits found = atomicCAS((Bits*)at, seen, __builtin_bit_cast(Bits, T(next(old))));
    if (found == seen) return old;
    seen = found;
  }
}

}  // namespace hipwright

HW_DEVICE unsigned atomicInc(unsigned* at, unsigned last) {
  return hipwright::atomic_update(at, [=](unsigned old) { return old >= last ? 0 : old + 1; });
}

HW_DEVICE unsigned atomicDec(unsigned* at, unsigned last) {
  return hipwright::atomic_update(at,
                                  [=](unsigned old) { return old - 1 >= last ? last : old - 1; });
}
