// Hopper's way through a kernel: one warpgroup fills a ring of stages, and the others multiply.
// Both walk the same partitioner, so the next tile loads during this one's epilogue.
#pragma once
#include "epilogue/anticipated.h"
#include "operands/boxed.h"
#include "partitioners/scouted.h"
#include "pipelines/lds_tile.h"
#include "pipelines/warpgroup_tile.h"

// Whether threads gather A piece by piece, or the copy engine loads it.
constexpr bool kGathers = HW_GATHERS;

template <int PieceBytes>
using ShareOfA = TileShare<kWorkgroupM, true, wgmma::kThreads, PieceBytes>;

DEVICE auto strided_a(const Work& work, u32) {
  Panel panel = panel_of_a(work);
  panel.first += rank_in_cluster() * kWorkgroupM;
  return Boxed<kWorkgroupM, kAAlongK, 1>(panel);
}

using Stages = Ring<kStages, kStageBytes, 0,
                    WarpgroupTile::kStagingStart + kConsumerWaves * Slab<WarpgroupTile>::kBytes>;
using Follower = Scouted<Stages::kBarriersEnd>;

template <class Partitioner, class OperandA>
DEVICE void produce(Partitioner partitioner, OperandA operand_a, bool leads) {
  const u32 thread = thread_id() % u32(wgmma::kThreads);
  Stages ring;
  for (Work work; partitioner.next(work);) {
    if (work.begin == work.end) continue;
    const auto a = operand_a(work, thread);
    constexpr bool kBoxed = requires { a.bytes(); };
    const Boxed<kTileN, kBAlongK, kCluster> b(panel_of_b(work));
    int bytes = b.bytes();
    if constexpr (kBoxed) bytes += a.bytes();
    await_previous_kernel();
    ROLLED for (int tile = work.begin; tile < work.end; ++tile, ring.advance()) {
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

DEVICE void release(PhaseBarrier emptied) { emptied.arrive_in_each_workgroup(lane_id()); }

// Returns what is left to release once the tile has drained.
DEVICE PhaseBarrier multiply(WarpgroupTile& tile, const Work& work, Stages& ring) {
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
  return previous;
}

// For a warpgroup whose rows are all past the edge.
DEVICE void stand_by(const Work& work, Stages& ring) {
  ROLLED for (int turn = work.begin; turn < work.end; ++turn, ring.advance()) {
    ring.filled().await(ring.phase);
    release(ring.emptied());
  }
}

// Skips the other team's work, if there is any.
DEVICE bool pass_over(auto& partitioner, Stages& ring) {
  Work work;
  const bool found = partitioner.next(work);
  if (found) ring.skip(work.end - work.begin);
  return found;
}

template <class Partitioner>
DEVICE void consume(Partitioner partitioner, const auto& epilogue, int wave) {
  constexpr bool kInTurns = kTeams > 1, kSharesRows = kTileM > kWaveM;
  const int team = u32(wave) / kTeamWaves;
  if (kInTurns && team) give_turn(0);
  Stages ring;
  for (bool second = team;; second = true) {
    Work work;
    if ((kInTurns && second && !pass_over(partitioner, ring)) || !partitioner.next(work)) return;
    WarpgroupTile tile(wave);
    if (kSharesRows && !kInTurns && work.row + tile.warpgroup_row() >= work.rows_end) {
      stand_by(work, ring);
      continue;
    }
    Anticipated ending(epilogue, tile, work);
    await_previous_kernel();
    ending.prepare(tile);
    if (kInTurns) await_turn(team);
    const PhaseBarrier last = multiply(tile, work, ring);
    if (kInTurns) give_turn(!team);
    tile.drain();
    if (!WarpgroupTile::kPromotes && work.begin < work.end) release(last);
    ending.finish(tile);
    reconverge();
  }
}

template <class Partitioner, class OperandA, class Epilogue>
DEVICE void run(Partitioner partitioner, OperandA operand_a, const Epilogue& epilogue) {
  constexpr bool kScouts = Partitioner::kSearches;
  Stages::set_up(1 + (kGathers ? wgmma::kThreads : 0), kTeamWaves * kCluster);
  if constexpr (kScouts) Follower::set_up(kConsumerWaves + 1);
  cluster_barrier();
  const auto works = [&] {
    if constexpr (kScouts)
      return Follower{};
    else
      return partitioner;
  }();

  if (const int wave = wave_id(); wave >= kConsumerWaves) {
    release_registers<HW_PRODUCER_REGISTERS>();
    const bool leads = wave == kConsumerWaves;
    if (kGathers || leads) {
      produce(works, operand_a, leads);
    } else {
      await_previous_kernel();
      if (kScouts && wave == kConsumerWaves + 1) Follower{}.lead(partitioner);
    }
    // The other workgroup may still be arriving at this one's barriers.
    if (kCluster > 1) cluster_barrier();
  } else {
    claim_registers<HW_CONSUMER_REGISTERS>();
    consume(works, epilogue, wave);
    if (kCluster > 1) cluster_barrier();
  }
}
