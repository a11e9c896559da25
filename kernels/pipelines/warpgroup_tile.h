// One warpgroup's part of the output tile on Hopper. To the epilogue, each of its warps is a wave.
#pragma once
#include "arch/async_copy.h"
#include "arch/wgmma.h"

constexpr int kWorkgroupM = kTileM / kCluster;  // a cluster's workgroups share the tile's rows
constexpr int kConsumerWaves = kWorkgroupM / kWaveM * wgmma::kThreads / kWave;
constexpr int kStages = HW_STAGES;
constexpr int kBytesOfA = kWorkgroupM * kTileKBytes, kBytesOfB = kTileN * kTileKBytes;
constexpr int kStageBytes = kBytesOfA + kBytesOfB;

class WarpgroupTile {
  static constexpr int kBlocks = kWaveM / wgmma::kRows;
  static constexpr int kSteps = kTileKBytes / wgmma::kStepBytes;

 public:
  static constexpr int kWaves = kConsumerWaves * kCluster;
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
        wave(rank_in_cluster() * kConsumerWaves + local),
        row(u32(wave) / 4 * kWaveM + u32(wave) % 4 * 16) {}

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
    const int a = stage_start + u32(local_wave) / 4 * kWaveM * kTileKBytes,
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

  // Calls put(row, col, sums) for each run of neighbouring sums that this lane holds of one slab.
  template <class Put>
  DEVICE void unload(int slab, u32 lane, Put put) const {
    with_constant<0, kSlabs>(slab, [&]<int S>() {
      constexpr int kBefore = S % kSlabsPerRow * kSlabCols;
      const float* sums = sums_[S / kSlabsPerRow] + kBefore / 2;
      UNROLL for (int pair = 0; pair < min(kSlabCols, kWaveN - kBefore) / 4; ++pair) {
        put(lane / 4 + pair % 2 * 8, pair / 2 * 8 + lane % 4 * 2,
            Vec<float, 2>{sums[2 * pair], sums[2 * pair + 1]});
      }
    });
  }

 private:
  template <bool Add>
  DEVICE static void start(wgmma::Sums& sums, int a, int b, int block, int step) {
    wgmma::start<Add>(sums, wgmma::operand<kAAlongK>(a + block * wgmma::kRows * kTileKBytes, step),
                      wgmma::operand<kBAlongK>(b, step));
  }

  wgmma::Sums sums_[kBlocks] = {};
  wgmma::Sums recent_;
};
