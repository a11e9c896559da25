// The vocabulary of every kernel. There is no standard library here.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;
using Address = u64;  // in global memory

template <class T, int N>
using Vec = T __attribute__((ext_vector_type(N)));
using Chunk = Vec<u32, 4>;  // the widest access
constexpr int kChunkBytes = sizeof(Chunk);

// An address to load from if it is inside its operand. Otherwise the load gives zeros.
struct Guarded {
  bool inside;
  Address address;
};

struct alignas(64) TensorMap {
  u64 opaque[16];
};

#define ROLLED _Pragma("clang loop unroll(disable)")
#define CONCAT_(a, b) a##b
#define CONCAT(a, b) CONCAT_(a, b)
#define STRING_(text) #text
#define STRING(text) STRING_(text)
