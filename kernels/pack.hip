// Copies arrays of any strides into the aligned, padded rows that the matrix kernels read.
#include "arch/arch.h"

template <class Element>
DEVICE void copy_chunk(const Copy& copy, Address from, Address to, int inside) {
  constexpr int kCount = kChunkBytes / sizeof(Element);
  Vec<Element, kCount> chunk = 0;
  UNROLL for (int i = 0; i < kCount; ++i) {
    if (i < inside) chunk[i] = load<Element>(from + i * copy.from_col_stride);
  }
  if (!copy.to_col_stride) return store(to, chunk);
  UNROLL for (int i = 0; i < kCount; ++i) {
    if (i < inside) store<Element>(to + i * copy.to_col_stride, chunk[i]);
  }
}

DEVICE void copy_share(const Copy& copy, u32 first, u32 step) {
  ROLLED for (u32 vector = first; vector < copy.vectors; vector += step) {
    Address from = copy.source, to = copy.target;
    u32 rest = vector, col = 0;
    ROLLED for (int a = 0; a < copy.axis_count; ++a) {
      const CopyAxis& axis = copy.axes[a];
      const u32 position = peel(rest, axis.extent);
      from += position * axis.from_stride;
      to += position * axis.to_stride;
      col += position * axis.columns;
    }
    const int inside = copy.columns - col;
    if (inside <= 0) continue;
    if (copy.element_size == 1)
      copy_chunk<u8>(copy, from, to, inside);
    else if (copy.element_size == 2)
      copy_chunk<u16>(copy, from, to, inside);
    else
      copy_chunk<u32>(copy, from, to, inside);
  }
}

DEVICE void pack(const PackArguments& arguments) {
  await_previous_kernel();
  u32 which = workgroup_id();
  const u32 first = peel(which, arguments.workgroups_per_copy) * kThreads + thread_id();
  const u32 step = arguments.workgroups_per_copy.value * kThreads;
  if (arguments.table)
    copy_share(constant_table<Copy>(arguments.table)[which], first, step);
  else
    copy_share(arguments.copies[which], first, step);
}

KERNEL(PackArguments, pack)
