// Hopper's way through a kernel: one warpgroup fills a ring of stages, and the others multiply.
// Both walk the same partitioner, so the next tile loads during this one's epilogue.
#pragma once
#include "epilogue/slab.h"
#include "operands/boxed.h"
#include "pipelines/lds_tile.h"
#include "pipelines/warpgroup_tile.h"

// Whether threads gather A piece by piece, or the copy engine loads it.
constexpr bool kGathers = HW_GATHERS;

template <int PieceBytes>
using ShareOfA = TileShare<kWorkgroupM, true, wgmma::kThreads, PieceBytes>;

DEVICE auto strided_a(const Work& work, u32) {
  Panel panel = panel_of_a(work);
  panel.first += rank_in_cluster() * kWorkgroupM;
  return Boxed<kWorkgroupM, kAAlongK, 1>(panel, work.listed);
}

struct Ring {
  int stage = 0;
  u32 phase = 0;

  DEVICE int start() const { return stage * kStageBytes; }
  DEVICE PhaseBarrier filled() const { return barrier_at(stage); }
  DEVICE PhaseBarrier emptied() const { return barrier_at(kStages + stage); }
  DEVICE void advance() {
    phase ^= stage == kStages - 1;
    stage = stage == kStages - 1 ? 0 : stage + 1;
  }

  DEVICE void skip(u32 stages) {
    phase ^= (stage + stages) / kStages % 2;
    stage = (stage + stages) % kStages;
  }

  DEVICE static PhaseBarrier barrier_at(int index) {
    const int first = WarpgroupTile::kStagingStart + kConsumerWaves * Slab<WarpgroupTile>::kBytes;
    return {lds_address(first + index * PhaseBarrier::kBytes)};
  }
};

template <class Partitioner, class OperandA>
DEVICE void produce(Partitioner partitioner, OperandA operand_a, bool leads) {
  const u32 thread = thread_id() % u32(wgmma::kThreads);
  Ring ring;
  for (Work work; partitioner.next(work);) {
    if (work.begin == work.end) continue;
    const auto a = operand_a(work, thread);
    constexpr bool kBoxed = requires { a.bytes(); };
    const Boxed<kTileN, kBAlongK, kCluster> b(panel_of_b(work), work.listed);
    int bytes = b.bytes();
    if constexpr (kBoxed) bytes += a.bytes();
    await_previous_kernel();
    ROLLED for (int turn = work.begin; turn < work.end; ++turn, ring.advance()) {
#ifdef HW_INTERLEAVE
      const int tile = work.contributors > 1 ? work.rank + (turn - work.begin) * work.contributors : turn;
#else
      const int tile = turn;
#endif
      ring.emptied().await(ring.phase ^ 1);
      if (leads && elected()) {
        ring.filled().arrive_expecting(bytes);
        b.fetch(tile, ring.start() + kBytesOfA, ring.filled());
        if constexpr (kBoxed) a.fetch(tile, ring.start(), ring.filled());
      }
      if constexpr (!kBoxed) {
        using Share = typename decltype(a)::Share;
        const Share share{thread};
        const auto piece = a.template pieces<true>(tile);
        UNROLL for (int i = 0; i < Share::kPieces; ++i) {
          const int to =
              LdsTile<Share>::offset(share.row(0), share.k(0) * kElementBytes, Share{0}.row(i));
          copy_to_lds<Share::kPieceBytes, true>(ring.start() + to, piece(i));
        }
        ring.filled().arrive_after_pieces();
      }
    }
  }
}

template <class Partitioner, class Epilogue>
DEVICE void consume(Partitioner partitioner, const Epilogue& epilogue, int wave) {
  const auto release = [](PhaseBarrier emptied) { emptied.arrive_in_each_workgroup(lane_id()); };
  Ring ring;
    const int team = u32(wave) / kTeamWaves;
  if (kTeams > 1 && team) give_turn(0);
  int owner = kTeams - 1;
  for (Work work; partitioner.next(work);) {
    if (kTeams > 1 && (owner ^= 1) != team) {
      ring.skip(work.end - work.begin);
      continue;
    }
    WarpgroupTile tile(wave);
    await_previous_kernel();
    const float factor = epilogue.prepare(tile, work);
    if (kTeams > 1) await_turn(team);
    PhaseBarrier previous{};
    ROLLED for (int turn = work.begin; turn < work.end; ++turn, ring.advance()) {
      ring.filled().await(ring.phase);
      if (kGathers) publish_lds();
      tile.multiply(ring.start());
      if (WarpgroupTile::kPromotes)
        release(ring.emptied());
      else if (turn > work.begin)
        release(previous);
      previous = ring.emptied();
    }
    if (kTeams > 1) give_turn(!team);
    tile.drain();
    if (!WarpgroupTile::kPromotes && work.begin < work.end) release(previous);
    epilogue.finish(tile, work, factor);
    reconverge();
  }
}

template <class Partitioner, class OperandA, class Epilogue>
DEVICE void run(Partitioner partitioner, OperandA operand_a, const Epilogue& epilogue) {
  if (thread_id() < kStages) {
    const Ring ring{.stage = thread_id()};
    ring.filled().expect_arrivals(1 + (kGathers ? wgmma::kThreads : 0));
    ring.emptied().expect_arrivals(kTeamWaves * kCluster);
    publish_barriers();
  }
  cluster_barrier();

  if (const int wave = wave_id(); wave >= kConsumerWaves) {
    release_registers<HW_PRODUCER_REGISTERS>();
    const bool leads = wave == kConsumerWaves;
    if (kGathers || leads) produce(partitioner, operand_a, leads);
    // The other workgroup may still be arriving at this one's barriers.
    if (kCluster > 1) cluster_barrier();
  } else {
    claim_registers<HW_CONSUMER_REGISTERS>();
    consume(partitioner, epilogue, wave);
    if (kCluster > 1) cluster_barrier();
  }
}
