// float4 and its kin, with arithmetic element by element.
#pragma once
#include "hip/intrinsics.h"

template <class T, unsigned N>
struct HIP_vector_type;

template <class T>
struct HIP_vector_type<T, 1> {
  T x;
};
template <class T>
struct alignas(2 * sizeof(T)) HIP_vector_type<T, 2> {
  T x, y;
};
template <class T>
struct HIP_vector_type<T, 3> {
  T x, y, z;
};
template <class T>
struct alignas(4 * sizeof(T)) HIP_vector_type<T, 4> {
  T x, y, z, w;
};

namespace hipwright {

template <class T, unsigned N, class Function>
HW_ANYWHERE HIP_vector_type<T, N> each(HIP_vector_type<T, N> a, HIP_vector_type<T, N> b,
                                       Function f) {
  a.x = f(a.x, b.x);
  if constexpr (N > 1) a.y = f(a.y, b.y);
  if constexpr (N > 2) a.z = f(a.z, b.z);
  if constexpr (N > 3) a.w = f(a.w, b.w);
  return a;
}

}  // namespace hipwright

#define HW_VECTOR HIP_vector_type<T, N>
#define HW_OPERATOR(op)                                                         \
  template <class T, unsigned N>                                                \
  HW_ANYWHERE HW_VECTOR operator op(const HW_VECTOR& a, const HW_VECTOR& b) {   \
    return hipwright::each(a, b, [](T x, T y) { return x op y; });              \
  }                                                                             \
  template <class T, unsigned N>                                                \
  HW_ANYWHERE HW_VECTOR operator op(const HW_VECTOR& a, hipwright::Same<T> y) { \
    return hipwright::each(a, a, [=](T x, T) { return x op y; });               \
  }                                                                             \
  template <class T, unsigned N>                                                \
  HW_ANYWHERE HW_VECTOR operator op(hipwright::Same<T> x, const HW_VECTOR& b) { \
    return hipwright::each(b, b, [=](T, T y) { return x op y; });               \
  }                                                                             \
  template <class T, unsigned N, class Other>                                   \
  HW_ANYWHERE HW_VECTOR& operator op## = (HW_VECTOR & a, const Other& b) {      \
    return a = a op b;                                                          \
  }

#define HW_VECTORS(name, T)                                             \
  using name##1 = HIP_vector_type<T, 1>;                                \
  using name##2 = HIP_vector_type<T, 2>;                                \
  using name##3 = HIP_vector_type<T, 3>;                                \
  using name##4 = HIP_vector_type<T, 4>;                                \
  constexpr name##1 make_##name##1(T x) { return {x}; }                 \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

// clang-format off
HW_OPERATOR(+)
HW_OPERATOR(-)
HW_OPERATOR(*)
HW_OPERATOR(/)
HW_VECTORS(char, char)
HW_VECTORS(uchar, unsigned char)
HW_VECTORS(short, short)
HW_VECTORS(ushort, unsigned short)
HW_VECTORS(int, int)
HW_VECTORS(uint, unsigned)
HW_VECTORS(long, long)
HW_VECTORS(ulong, unsigned long)
HW_VECTORS(longlong, long long)
HW_VECTORS(ulonglong, unsigned long long)
HW_VECTORS(float, float)
HW_VECTORS(double, double)
// clang-format on

template <class T, unsigned N>
HW_ANYWHERE HW_VECTOR operator-(const HW_VECTOR& a) {
  return hipwright::each(a, a, [](T x, T) { return -x; });
}
