// Awaits the previous kernel only once an address is known, so that the wait hides its arithmetic.
#pragma once
#include "arch/arch.h"

// The address must be even. Hopper's assembler cannot know that, and so cannot hoist the wait.
DEVICE void await_previous_kernel(Address computed) {
#ifdef __NVPTX__
  asm volatile(
      "{ .reg .pred always; setp.ne.u64 always, %0, 1;\n @always griddepcontrol.wait; }" ::"l"(
          computed)
      : "memory");
#endif
}
