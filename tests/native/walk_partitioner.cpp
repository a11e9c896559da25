// Lists the work that the kernels' own partitioner gives to each workgroup of a grid.
#include "partitioners/stream_k.h"

extern "C" __attribute__((visibility("default"))) int walk(const void* packed, u32 grid, u32* to) {
  GemmArguments arguments;
  __builtin_memcpy(&arguments, packed, sizeof arguments);
  simulator::Interface machine{.grid = {grid, 1, 1}};
  hw_simulator = &machine;
  int count = 0;
  for (u32& workgroup = machine.workgroup[0]; workgroup < grid; ++workgroup) {
    StreamK partitioner(arguments);
    for (Work work; partitioner.next(work); ++count) {
      const u32 record[] = {workgroup,       u32(work.batch), u32(work.row / kTileM),
                            u32(work.col / kTileN), u32(work.begin), u32(work.end),
                            work.slot,       work.rank,       work.contributors};
      for (const u32 field : record) *to++ = field;
    }
  }
  return count;
}
