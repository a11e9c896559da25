// HW_EXPORT(kernel) instantiates a kernel, and writes down in its code object which one it is and
// what it takes. This works with ROCm's headers too.
#pragma once
#include <type_traits>

namespace hipwright {

// Mirrored by build/signature.py.
struct Parameter {
  unsigned size, alignment;
  bool is_pointer, points_to_const;
  char type[246];
};

template <class T>
constexpr Parameter parameter() {
  static_assert(!std::is_reference_v<T>, "A kernel takes values and pointers, not references.");
  if constexpr (std::is_enum_v<T>) {
    return parameter<std::underlying_type_t<T>>();
  } else {
    Parameter described{
        sizeof(T), alignof(T), std::is_pointer_v<T>, std::is_const_v<std::remove_pointer_t<T>>, {}};
    const char* name = __PRETTY_FUNCTION__;  // ends with "[T = type]"
    while (*name++ != '=') {
    }
    for (unsigned i = 0; name[i + 2] && i < sizeof described.type; ++i)
      described.type[i] = name[i + 1];
    return described;
  }
}

template <class... Parameters>
struct Signature {
  Parameter list[sizeof...(Parameters) + 1] = {parameter<Parameters>()...};
};

template <class... Parameters>
constexpr Signature<Parameters...> signature(void (*)(Parameters...)) {
  return {};
}

// Reads arguments as a GPU's runtime lays them out.
struct Arguments {
  const char* start;
  unsigned end = 0;

  template <class T>
  T next() {
    struct {
      char bytes[sizeof(T)];
    } copy;
    end = (end + alignof(T) - 1) / alignof(T) * alignof(T) + sizeof(T);
    for (unsigned i = 0; i < sizeof(T); ++i) copy.bytes[i] = start[end - sizeof(T) + i];
    return __builtin_bit_cast(T, copy);
  }
};

template <class... Parameters>
constexpr unsigned argument_bytes(void (*)(Parameters...)) {
  unsigned end = 0;
  for (const Parameter& next : Signature<Parameters...>().list) {
    if (next.size) end = (end + next.alignment - 1) / next.alignment * next.alignment + next.size;
  }
  return end;
}

template <class... Parameters>
void call(void (*kernel)(Parameters...), Arguments arguments) {
  struct InOrder {  // braces fix the order in which the arguments are read
    InOrder(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
  };
  InOrder{kernel, arguments.next<Parameters>()...};
}

}  // namespace hipwright

#define HW_NOTE(name) \
  __device__ __attribute__((used, retain, section(".hipwright." #name))) auto hw_##name

#ifdef __AMDGCN__
#define HW_EXPORT(...)            \
  HW_NOTE(kernel) = &__VA_ARGS__; \
  HW_NOTE(signature) = hipwright::signature(decltype(hw_kernel){});
#else
#define HW_EXPORT(...)                                                                        \
  constexpr auto hw_kernel = &__VA_ARGS__;                                                    \
  HW_NOTE(signature) = hipwright::signature(hw_kernel);                                       \
  DESCRIBE_KERNEL(hipwright::argument_bytes(hw_kernel));                                      \
  extern "C" __attribute__((visibility("default"))) void hw_entry(const char* hw_arguments) { \
    hipwright::call(hw_kernel, {hw_arguments});                                               \
  }
#endif
