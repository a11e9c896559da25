// What needs no instruction of its own on AMD GPUs, and so is the same in the simulator.
#pragma once

// Workgroups do not form clusters, and a kernel starts when the one before it has ended.
DEVICE u32 cluster_id() { return workgroup_id(); }
DEVICE u32 cluster_count() { return workgroup_count(); }
DEVICE void await_previous_kernel() {}
DEVICE void await_previous_kernel(Address) {}
DEVICE void prefetch(Address) {}
DEVICE void reconverge() {}

template <class T>
DEVICE void store_if(bool wanted, Address to, T value) {
  if (wanted) *(GLOBAL T*)to = value;
}

template <class T>
DEVICE T load(Guarded from);

template <int Bytes>
DEVICE void copy_to_lds(int to, Guarded from) {
  lds_write(to, load<Vec<u32, Bytes / 4>>(from));
}
DEVICE void await_copies() {}

// To nearest even. Most targets have no instruction for it.
DEVICE Vec<u16, 8> round_to_bf16(Vec<float, 8> values) {
  const auto bits = bits_as<Vec<u32, 8>>(values);
  const Vec<u32, 8> rounded = values != values ? 0x7fc00000u : bits + 0x7fffu + (bits >> 16 & 1u);
  return __builtin_convertvector(rounded >> 16, Vec<u16, 8>);
}

template <class T>
DEVICE T load_coherent(Address from) {
  return *(const GLOBAL T*)from;  // the acquire fence has already dropped stale lines
}

DEVICE u64 atomic_load(Address at) {
  return __scoped_atomic_load_n((GLOBAL u64*)at, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

DEVICE void atomic_replace(Address at, u64 expected, u64 value) {
  __scoped_atomic_compare_exchange_n((GLOBAL u64*)at, &expected, value, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

template <class T>
DEVICE T atomic_add(Address at, T value) {
  return __scoped_atomic_fetch_add((GLOBAL T*)at, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}
