// The seeded choices by which the simulator shuffles lanes, waves and workgroups.
#pragma once

namespace simulator {

struct Random {
  unsigned long long state;
  unsigned below(unsigned long long limit) {
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 32) * limit >> 32;
  }

  // A step that shares no factor with the count visits every workgroup once, and needs no table.
  unsigned long long coprime_step(unsigned long long count) {
    for (;;) {
      const unsigned long long step = below(count) + 1;
      unsigned long long a = step, b = count;
      while (b) {
        const unsigned long long rest = a % b;
        a = b, b = rest;
      }
      if (a == 1) return step;
    }
  }
};

}  // namespace simulator
