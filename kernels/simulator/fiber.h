// Switching between the stacks of simulated threads, on x86-64.
#pragma once

namespace simulator {

struct Context {
  void *stack, *resume;
};

// Inlined, and ending in a jump: a return would be mispredicted on every switch.
__attribute__((always_inline)) inline void switch_context(Context* from, Context* to) {
  asm volatile(
      "lea -128(%%rsp), %%rsp\n push %%rbp\n"
      "lea 1f(%%rip), %%rax\n mov %%rsp, (%0)\n mov %%rax, 8(%0)\n"
      "mov (%1), %%rsp\n jmp *8(%1)\n"
      "1: pop %%rbp\n lea 128(%%rsp), %%rsp"
      : "+D"(from), "+S"(to)
      :
      : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0",
        "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
        "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
}

// `entry` never returns. It starts with the stack as a call would have left it.
inline Context new_context(char* stack_top, void (*entry)()) {
  return {stack_top - 8, (void*)entry};
}

}  // namespace simulator
