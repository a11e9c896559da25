// One warpgroup's part of the output tile on Hopper. To the epilogue, each of its warps is a wave.
#pragma once
#include "arch/async_copy.h"
#include "arch/wgmma.h"

constexpr int kWorkgroupM = kTileM / kCluster;  // a cluster's workgroups share the tile's rows
// Two teams take tiles in turn, so that one multiplies while the other stores.
constexpr int kTeams = HW_TEAMS;
constexpr int kTeamWaves = kWorkgroupM / kWaveM * wgmma::kThreads / kWave;
constexpr int kConsumerWaves = kTeams * kTeamWaves;
constexpr int kStages = HW_STAGES;
constexpr int kBytesOfA = kWorkgroupM * kTileKBytes, kBytesOfB = kTileN * kTileKBytes;
constexpr int kStageBytes = kBytesOfA + kBytesOfB;

class WarpgroupTile {
  static constexpr int kBlocks = kWaveM / wgmma::kRows;
  static constexpr int kSteps = kTileKBytes / wgmma::kStepBytes;

 public:
  static constexpr int kWaves = kTeamWaves * kCluster;
  static constexpr int kSlabCols = kWaveN > 32 ? 64 : 32;  // the last of a row may have fewer
  static constexpr int kSlabsPerRow = (kWaveN + kSlabCols - 1) / kSlabCols,
                       kSlabs = kBlocks * kSlabsPerRow;
  static constexpr int kSlabRowStep = wgmma::kRows;
  static constexpr int kChunks = kBlocks * wgmma::kSums / 4;
  static constexpr int kPartialsInFlight =
      kChunks <= 8 ? 16 / kChunks * (kThreads == 256 && HW_WORKGROUPS_PER_CU == 1 ? 2 : 1) : 1;
  static constexpr int kStagingStart = kStages * kStageBytes;  // the loads never stop for it
  // fp8 sums keep only about 14 bits, so each stage's are added into fp32 by ordinary means.
  static constexpr bool kPromotes = kElementBytes == 1 && kInput != Type::int8;

  const int local_wave, wave, row, col = 0;

  DEVICE explicit WarpgroupTile(int local)
      : local_wave(local),
        wave(rank_in_cluster() * kTeamWaves + u32(local) % kTeamWaves),
        row(warpgroup_row() + u32(wave) % 4 * 16) {}

  DEVICE int warpgroup_row() const { return u32(wave) / 4 * kWaveM; }
  DEVICE int wave_in_workgroup() const { return local_wave; }

  DEVICE Vec<float, 4> chunk(int index) const {
    const float* sums = &sums_[0][0] + 4 * index;
    return {sums[0], sums[1], sums[2], sums[3]};
  }

  DEVICE void set_chunk(int index, Vec<float, 4> sums) {
    UNROLL for (int i = 0; i < 4; ++i)(&sums_[0][0])[4 * index + i] = sums[i];
  }

  // Starts on a stage. When it returns, all earlier stages are done with; if kPromotes, this too.
  DEVICE void multiply(int stage_start) {
    const int a = stage_start + u32(local_wave) % kTeamWaves / 4 * kWaveM * kTileKBytes,
              b = stage_start + kBytesOfA;
    if constexpr (kPromotes) {
      UNROLL for (int block = 0; block < kBlocks; ++block) {
        wgmma::begin_batch();
        start<false>(recent_, a, b, block, 0);
        UNROLL for (int step = 1; step < kSteps; ++step) start<true>(recent_, a, b, block, step);
        wgmma::end_batch();
        wgmma::await_batches<0>();
        wgmma::pin(recent_);
        UNROLL for (int i = 0; i < wgmma::kSums; ++i) { sums_[block][i] += recent_[i]; }
      }
    } else {
      wgmma::begin_batch();
      UNROLL for (int step = 0; step < kSteps; ++step) {
        UNROLL for (int block = 0; block < kBlocks; ++block)
            start<true>(sums_[block], a, b, block, step);
      }
      wgmma::end_batch();
      wgmma::await_batches<1>();
    }
  }

  DEVICE void drain() {
    wgmma::await_batches<0>();
    UNROLL for (int block = 0; block < kBlocks; ++block) wgmma::pin(sums_[block]);
  }

  // The neighbouring sums that this lane holds of one slab, which the compiler has to know.
  DEVICE Vec<float, 2> pair(int slab, int index) const {
    const float* sums = sums_[slab / kSlabsPerRow] + first_of(slab, index);
    return {sums[0], sums[1]};
  }

  DEVICE void set_pair(int slab, int index, Vec<float, 2> sums) {
    UNROLL for (int i = 0; i < 2; ++i) sums_[slab / kSlabsPerRow][first_of(slab, index) + i] =
        sums[i];
  }

  // Calls put(row, col, sums) for each pair of any slab.
  DEVICE void unload(int slab, u32 lane, auto put) const {
    with_constant<0, kSlabs>(slab, [&]<int S>() {
      UNROLL for (int p = 0; p < kSlabCols / 4 && first_of(S, p) < wgmma::kSums; ++p) {
        put(lane / 4 + p % 2 * 8, p / 2 * 8 + lane % 4 * 2, pair(S, p));
      }
    });
  }

 private:
  DEVICE static int first_of(int slab, int pair) {
    return slab % kSlabsPerRow * kSlabCols / 2 + 2 * pair;
  }

  template <bool Add>
  DEVICE static void start(wgmma::Sums& sums, int a, int b, int block, int step) {
    wgmma::start<Add>(sums, wgmma::operand<kAAlongK>(a + block * wgmma::kRows * kTileKBytes, step),
                      wgmma::operand<kBAlongK>(b, step));
  }

  wgmma::Sums sums_[kBlocks] = {};
  wgmma::Sums recent_;
};
