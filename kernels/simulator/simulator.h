// What a kernel that is compiled for the CPU may ask of the simulator.
#pragma once

namespace simulator {

enum class Generation : int { mfma, wmma11, wmma12 };
enum class Element : int {
  float32,
  float16,
  bfloat16,
  int8,
  float8_e4m3fn,
  float8_e5m2,
  float8_e4m3fnuz,
  float8_e5m2fnuz,
};

struct Instruction {
  Generation generation;
  int k;
  Element first, second;  // the operands that AMD's manuals call A and B
  int size = 16;          // M and N
};

// sums[s][f] += first[f] * second[s]. Each fragment holds the operands of `repeats` instructions.
struct Multiplication {
  Instruction instruction;
  int firsts = 1, seconds = 1, repeats = 1;
};

// What the lanes that took part in an exchange offered.
struct Offers {
  unsigned long long lanes;  // a bit for each
  unsigned long long values[64];
};

// The LDS of a kernel that declares its own: static arrays, then room for the dynamic one.
struct DeclaredLds {
  char *start, *dynamic, *end;
};

struct Interface {
  unsigned thread;  // of the running fiber, counted through x, then y, then z
  unsigned workgroup[3], block[3], grid[3];
  char* lds;
  void (*barrier)();
  // These wait for every lane of the wave that has not returned or gone to a barrier.
  void (*wave_barrier)();
  unsigned long long (*shuffle)(unsigned long long value, int from_lane);
  void (*multiply)(const Multiplication*, const void* firsts, const void* seconds, void* sums);
  // Lanes that wait at different source lines have diverged. The earliest line goes first.
  const Offers* (*exchange)(unsigned long long value, unsigned line);
  // Null unless bank conflicts are being counted, and the running fiber is in a K loop.
  void (*note_lds)(unsigned offset, unsigned bytes, bool writes);
  void (*in_k_loop)(bool inside);
};

// What a GPU's code object says in its header and metadata. `verify` reads it.
struct Description {
  unsigned argument_bytes, wave_size;
  char target[56];
};

}  // namespace simulator

#define DESCRIBE_KERNEL(argument_bytes)                                                       \
  __attribute__((used, retain,                                                                \
                 section(".hipwright"))) static const simulator::Description hw_description { \
    argument_bytes, HW_WAVE_SIZE, HW_TARGET                                                   \
  }

// Set when the kernel is loaded.
extern "C" {
__attribute__((visibility("default"), used)) inline const simulator::Interface* hw_simulator;
}
