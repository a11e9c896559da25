// A part of a kernel's arguments, which is read anew from here on.
//
// AMD's compiler would otherwise hoist the reads out of every loop, and spill scalar registers.
#pragma once
#include "arch/arch.h"

template <class Part>
DEVICE const Part& reread(const Part& part) {
#ifdef __AMDGCN__
  auto* at = (const __attribute__((address_space(4))) Part*)&part;
  asm volatile("" : "+s"(at));
  return *(const Part*)at;
#else
  return part;
#endif
}
