// Hopper's asynchronous copies into LDS, the barriers that track them, and warpgroup roles.
#pragma once
#include "arch/arch.h"

constexpr int kCluster = HW_CLUSTER;

struct PhaseBarrier {
  static constexpr int kBytes = 8;
  u32 address;

  DEVICE void expect_arrivals(int count) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(count) : "memory");
  }

  // The warp's first lane arrives, with no branch.
  DEVICE void arrive(int lane) const {
    asm volatile(
        "{ .reg .pred first; setp.eq.u32 first, %1, 0;\n"
        "  @first mbarrier.arrive.shared::cta.b64 _, [%0]; }" ::"r"(address),
        "r"(lane)
        : "memory");
  }

  DEVICE void arrive_expecting(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  // Arrives when the `copy_to_lds` of this thread so far have landed.
  DEVICE void arrive_after_pieces() const {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address) : "memory");
  }

  // A warp's first lanes each arrive at this barrier in one workgroup of the cluster.
  DEVICE void arrive_in_each_workgroup(int lane) const {
    if constexpr (kCluster == 1) {
      arrive(lane);
    } else {
      asm volatile(
          "{ .reg .b32 remote; .reg .pred first; setp.lt.u32 first, %1, %2;\n"
          "  @first mapa.shared::cluster.u32 remote, %0, %1;\n"
          "  @first mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(address),
          "r"(lane), "n"(kCluster)
          : "memory");
    }
  }

  DEVICE void await(u32 phase) const {
    asm volatile(
        "{ .reg .pred over; again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
        "  @!over bra again; }" ::"r"(address),
        "r"(phase)
        : "memory");
  }
};

DEVICE void cluster_barrier() {
  if constexpr (kCluster == 1)
    barrier();
  else
    asm volatile("barrier.cluster.arrive;\n barrier.cluster.wait;" ::: "memory");
}

DEVICE void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// Lets the matrix instruction and the copy engine see what threads wrote to LDS.
DEVICE void publish_lds() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// A map in global memory may lie where another lay, which the copy engine still has cached.
DEVICE void refresh(const TensorMap& map) {
  asm volatile("fence.proxy.tensormap::generic.acquire.sys [%0], 128;" ::"l"(&map) : "memory");
}

DEVICE void prefetch(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Copies one box, with zeros where it lies outside the matrix; if `Shared`, to the whole cluster.
template <bool Shared>
DEVICE void copy_box(int to, const TensorMap& map, int inner, int outer, int batch,
                     PhaseBarrier done) {
#define COPY_BOX(modifier, operand)                                                          \
  asm volatile(                                                                              \
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes" modifier \
      " [%0], [%1, {%2, %3, %4}], [%5]" operand ";" ::"r"(lds_address(to)),                  \
      "l"(&map), "r"(inner), "r"(outer), "r"(batch), "r"(done.address),                      \
      "h"(u16((1 << kCluster) - 1))                                                          \
      : "memory")
  if constexpr (Shared)
    COPY_BOX(".multicast::cluster", ", %6");
  else
    COPY_BOX("", "");
#undef COPY_BOX
}

// Copies the channels that one tap sees of each of a run of pixels. Axes go from depth to width.
DEVICE void copy_pixels(int to, const TensorMap& map, int image, Vec<int, 3> corner,
                        Vec<u16, 3> tap, int channel, PhaseBarrier done) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5, %6}], [%7], {%8, %9, %10};" ::"r"(lds_address(to)),
      "l"(&map), "r"(channel), "r"(corner.z), "r"(corner.y), "r"(corner.x), "r"(image),
      "r"(done.address), "h"(tap.z), "h"(tap.y), "h"(tap.x)
      : "memory");
}

// Two warpgroups hand one turn back and forth.
DEVICE void await_turn(int team) { asm volatile("bar.sync %0, 256;" ::"r"(1 + team) : "memory"); }
DEVICE void give_turn(int team) { asm volatile("bar.arrive %0, 256;" ::"r"(1 + team) : "memory"); }

// With 0, a warpgroup keeps the registers that it was launched with.
template <int Registers>
DEVICE void release_registers() {
  if constexpr (Registers) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <int Registers>
DEVICE void claim_registers() {
  if constexpr (Registers) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}
