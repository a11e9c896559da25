// Turns the end row of each expert into the table that the grouped partitioner searches.
// Offsets are clamped to be in order and inside the tokens, so bad ones do no harm.
#include "arch/arch.h"

// Combines the values of all the threads before this one.
template <class Combine>
DEVICE int scan(int value, Combine combine) {
  const int thread = thread_id();
  for (int reach = 1;; reach *= 2) {
    barrier();
    lds_write(4 * thread, value);
    barrier();
    if (reach == kThreads) return thread ? lds_read<int>(4 * (thread - 1)) : 0;
    if (thread >= reach) value = combine(value, lds_read<int>(4 * (thread - reach)));
  }
}

DEVICE void spans(const SpansArguments& arguments) {
  await_previous_kernel();
  // One more group takes the rows that are left, and one more span closes the table.
  const int count = arguments.experts + 2, each = (count + kThreads - 1) / kThreads;
  const int first = thread_id() * each, last = min(first + each, count);
  const auto end_of = [&](int group) -> int {
    if (group >= arguments.experts) return arguments.rows;
    const Address at = arguments.offsets + group * arguments.offset_stride;
    const i64 end = arguments.offset_size == 8 ? load<i64>(at) : load<int>(at);
    return end < 0 ? 0 : end < arguments.rows ? end : arguments.rows;
  };
  const auto walk = [&](Span span, bool record) {
    ROLLED for (int group = first; group < last; ++group) {
      if (record) store(arguments.spans + group * sizeof(Span), bits_as<u64>(span));
      const int end = max(span.first_row, end_of(group));
      const u32 tiles_m = (end - span.first_row + arguments.tile_m.value - 1) / arguments.tile_m;
      span = {span.first_tile + tiles_m * arguments.tiles_n, end};
    }
    return span;
  };
  const int row = scan(walk({0, 0}, false).first_row, max);
  const u32 tile = scan(walk({0, row}, false).first_tile, [](int a, int b) { return a + b; });
  walk({tile, row}, true);
}

KERNEL(SpansArguments, spans)
