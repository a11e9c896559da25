// Threads and memory on NVIDIA Hopper.
#pragma once

#define GLOBAL __attribute__((address_space(1)))
#define VARIABLE __attribute__((device, used))

#define KERNEL(Arguments, body)                                                                   \
  extern "C" __attribute__((global, launch_bounds(kThreads, HW_WORKGROUPS_PER_CU))) void HW_NAME( \
      const __attribute__((grid_constant)) Arguments arguments) {                                 \
    body(arguments);                                                                              \
  }

DEVICE int thread_id() { return __nvvm_read_ptx_sreg_tid_x(); }
DEVICE u32 workgroup_id() { return __nvvm_read_ptx_sreg_ctaid_x(); }
DEVICE u32 workgroup_count() { return __nvvm_read_ptx_sreg_nctaid_x(); }
DEVICE u32 cluster_id() { return workgroup_id() / HW_CLUSTER; }
DEVICE u32 cluster_count() { return workgroup_count() / HW_CLUSTER; }
DEVICE int rank_in_cluster() { return workgroup_id() % HW_CLUSTER; }
DEVICE u32 from_lane(u32 value, u32 lane) { return __nvvm_shfl_sync_idx_i32(~0u, value, lane, 31); }
DEVICE int from_first_lane(int value) { return from_lane(value, 0); }

// True in one lane. The compiler knows that, and keeps what the lane does on the uniform datapath.
DEVICE bool elected() {
  u32 chosen;
  asm volatile("{ .reg .pred one; elect.sync _|one, -1; selp.u32 %0, 1, 0, one; }" : "=r"(chosen));
  return chosen;
}

// A kernel may start while the one before it drains. It touches no global memory before this.
DEVICE void await_previous_kernel() {
  asm volatile("griddepcontrol.wait;\n griddepcontrol.launch_dependents;" ::: "memory");
}

// Waits only once an address is known, so that the wait hides its arithmetic. The address must be
// even. The assembler cannot know that, and so cannot hoist the wait.
DEVICE void await_previous_kernel(Address computed) {
  asm volatile(
      "{ .reg .pred always; setp.ne.u64 always, %0, 1;\n @always griddepcontrol.wait; }" ::"l"(
          computed)
      : "memory");
}

template <class T>
DEVICE const T* constant_table(Address at) {
  return (const T*)at;
}

extern __attribute__((shared, aligned(1024))) char hw_lds[];

// Cast from the array itself, a pointer would keep the alignment of a char.
DEVICE char* lds() { return hw_lds; }

DEVICE u32 lds_address(int offset) {
  return u32(u64((__attribute__((address_space(3))) char*)hw_lds)) + offset;
}

DEVICE void in_k_loop(bool) {}

template <class T>
DEVICE T lds_read(int offset) {
  return *(const T*)(lds() + offset);
}

template <class T>
DEVICE void lds_write(int offset, T value) {
  *(T*)(lds() + offset) = value;
}

// Asynchronous. `Again` says that this workgroup will soon read the same memory once more.
template <int Bytes, bool Again = false>
DEVICE void copy_to_lds(int to, Guarded from) {
#define COPY(cache)                                                                  \
  asm volatile("{ .reg .pred outside; setp.eq.u32 outside, %3, 0;\n cp.async." cache \
               ".shared.global [%0], [%1], %2, outside; }" ::"r"(lds_address(to)),   \
               "l"(from.address), "n"(Bytes), "r"(u32(from.inside))                  \
               : "memory")
  if constexpr (Bytes == kChunkBytes && !Again)
    COPY("cg");
  else
    COPY("ca");
#undef COPY
}
DEVICE void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

DEVICE void scheduling_fence() {}
DEVICE void barrier() { __syncthreads(); }
DEVICE void wave_barrier() { __nvvm_bar_warp_sync(~0u); }

// After a branch that lanes may take differently. It keeps what follows on the uniform datapath.
DEVICE void reconverge() { wave_barrier(); }

// Predicated, with no branch.
DEVICE void store_if(bool wanted, Address to, Chunk value) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.u32 wanted, %0, 0;\n @wanted st.global.v4.u32 [%1], {%2, %3, "
      "%4, %5}; }" ::"r"(u32(wanted)),
      "l"(to), "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w));
}

DEVICE void store_if(bool wanted, Address to, Vec<float, 2> value) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.u32 wanted, %0, 0;\n @wanted st.global.v2.f32 [%1], {%2, %3}; "
      "}" ::"r"(u32(wanted)),
      "l"(to), "f"(value.x), "f"(value.y));
}

DEVICE void store_if(bool wanted, Address to, u16 value) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.u32 wanted, %0, 0;\n @wanted st.global.u16 [%1], %2; }" ::"r"(
          u32(wanted)),
      "l"(to), "h"(value));
}

DEVICE void release_to_device() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
DEVICE void acquire_from_device() { release_to_device(); }
DEVICE void prefetch(Address at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(at)); }

template <class T>
DEVICE T load_coherent(Address from) {
  Chunk value;
  asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "l"(from));
  return bits_as<T>(value);
}

DEVICE u64 atomic_load(Address at) {
  u64 value;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(at) : "memory");
  return value;
}

DEVICE void atomic_replace(Address at, u64 expected, u64 value) {
  asm volatile("atom.relaxed.gpu.global.cas.b64 %0, [%1], %0, %2;"
               : "+l"(expected)
               : "l"(at), "l"(value)
               : "memory");
}

DEVICE u64 atomic_add(Address at, u64 value) { return __nvvm_atom_add_gen_ll((i64*)at, value); }
DEVICE float atomic_add(Address at, float value) {
  return __nvvm_atom_add_gen_f((float*)at, value);
}

template <class T>
DEVICE void pin(T& value) {
  asm volatile("" : "+r"(value));
}

DEVICE u32 halves_of(u32 first, u32 second, bool high) {
  return __nvvm_prmt(first, second, high ? 0x7632 : 0x5410);
}

DEVICE float exp2(float x) { return __nvvm_ex2_approx_ftz_f(x); }
DEVICE float log2(float x) { return __nvvm_lg2_approx_ftz_f(x); }
DEVICE float reciprocal(float x) { return __nvvm_rcp_approx_ftz_f(x); }
DEVICE float square_root(float x) { return __nvvm_sqrt_approx_ftz_f(x); }

DEVICE u32 round_pair(Vec<float, 2> values, bool to_bf16) {
  u32 pair;
  if (to_bf16)
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(values.y), "f"(values.x));
  else
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(values.y), "f"(values.x));
  return pair;
}

DEVICE Vec<u16, 8> round_to_bf16(Vec<float, 8> values) {
  return bits_as<Vec<u16, 8>>(Chunk{round_pair(values.s01, true), round_pair(values.s23, true),
                                    round_pair(values.s45, true), round_pair(values.s67, true)});
}
