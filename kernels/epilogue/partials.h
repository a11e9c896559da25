// Sums the partial results of a tile that several workers share. Nobody waits for anybody.
//
// Each wave stores its partial and counts itself in with the same wave of the other contributors.
// The last to arrive sums them in rank order, so the bits never depend on who that was. In a tree
// it then does the same one level up. A linear reduction is a tree of one level.
#pragma once
#include "partitioners/work.h"

// A counter without the tag holds whatever was there before, and is started at zero. The last
// arrival takes the tag off again. So no launch needs its workspace cleared.
class Counter {
  static constexpr int kCountBits = 20;

 public:
  DEVICE Counter(Address at, u64 tag) : at_(at), zero_(tag << kCountBits), seen_(atomic_load(at)) {}

  DEVICE bool stands_at(u32 count) const { return from_first_lane(seen_ == zero_ + count); }

  // Counts the wave in, after all that it has stored. Returns whether that made `count`.
  DEVICE bool reaches(u32 count, u32 lane) const {
    if (lane == 0 && (seen_ ^ zero_) >> kCountBits) atomic_replace(at_, seen_, zero_);
    release_to_device();
    wave_barrier();
    const bool last = from_first_lane(lane == 0 && atomic_add(at_, u64(1)) + 1 == zero_ + count);
    if (last) retire();
    return last;
  }

  DEVICE void retire() const { store(at_, u64(0)); }

 private:
  Address at_;
  u64 zero_, seen_;
};

using Four = Vec<float, 4>;

DEVICE Four plus(Four a, Four b) {
  return kInput == Type::int8 ? bits_as<Four>(bits_as<Chunk>(a) + bits_as<Chunk>(b)) : a + b;
}

template <class Tile>
class Partials {
  static constexpr int kRowBytes = kWave * kChunkBytes;  // one chunk of each lane

 public:
  DEVICE Partials(const Reduction& reduction, const Work& work, int wave, u32 lane)
      : reduction_(reduction), work_(work), wave_(wave), lane_(lane), rank_(work.rank) {}

  // Returns whether this wave now holds the whole sum, and so has the output to write.
  DEVICE bool reduce(Tile& tile) {
    if (work_.contributors == 1) return true;
    join_group();
    // The first two terms of a sum commute, so either can stay in registers if it comes last.
    const Counter first = counter();
    const bool stays = at_root() && rank_ < 2 && first.stands_at(members_ - 1);
    if (!stays) {
      UNROLL for (int c = 0; c < Tile::kChunks; ++c) store(address(rank_, c), tile.chunk(c));
    }
    if (stays) first.retire();
    bool last = stays || arrive(first);
    ROLLED while (last && !at_root()) last = climb();
    if (last) acquire_from_device();

    // No branch changes the sums: the compiler would keep a second copy of them all across it.
    const u32 kept = opaque(-u32(stays));
    UNROLL for (int c = 0; c < Tile::kChunks; ++c)
        tile.set_chunk(c, bits_as<Four>(bits_as<Chunk>(tile.chunk(c)) & kept));
    add_members(tile, last ? members_ - stays : 0, stays ? rank_ : members_);
    return last;
  }

 private:
  DEVICE bool at_root() const { return stride_ << reduction_.fan_in_log2 >= work_.contributors; }

  DEVICE void join_group() {
    const u32 span = stride_ << reduction_.fan_in_log2;
    leader_ = rank_ & -span;
    members_ = (min(span, work_.contributors - leader_) + stride_ - 1) >> __builtin_ctz(stride_);
  }

  // The second member of a group never leads one, so its counter is free for this group.
  DEVICE Counter counter() const {
    return {reduction_.counters + index(leader_ + (members_ > 1 ? stride_ : 0)) * sizeof(u64),
            reduction_.tag};
  }

  DEVICE bool arrive(const Counter& at) const {
    return members_ == 1 || at.reaches(members_, lane_);
  }

  // Sums a complete group into its leader's partial, and arrives with that one level up.
  DEVICE bool climb() {
    acquire_from_device();
    ROLLED for (int c = 0; c < Tile::kChunks; ++c) {
      Four sum = 0;
      _Pragma("unroll 4") for (u32 m = 0; m < members_; ++m) sum =
          plus(sum, load_coherent<Four>(address(leader_ + m * stride_, c)));
      store(address(leader_, c), sum);
    }
    rank_ = leader_;
    stride_ <<= reduction_.fan_in_log2;
    join_group();
    return arrive(counter());
  }

  // Adds `count` members of the root group to the tile, in order, passing over `own`.
  DEVICE void add_members(Tile& tile, u32 count, u32 own) const {
    constexpr int kTogether = Tile::kPartialsInFlight;
    constexpr int kBatch =
        Tile::kChunks < 16 ? Tile::kChunks : 16;  // so the loads fit the registers
    ROLLED for (u32 first = 0; first < count; first += kTogether) {
      UNROLL for (int batch = 0; batch < Tile::kChunks; batch += kBatch) {
        const int chunks = min(kBatch, Tile::kChunks - batch);
        Four parts[kTogether][kBatch] = {};
        UNROLL for (u32 i = 0; i < kTogether; ++i) {
          if (i && first + i >= count) continue;
          const u32 member = first + i + (first + i >= own);
          UNROLL for (int c = 0; c < chunks; ++c) parts[i][c] =
              load_coherent<Four>(address(member * stride_, batch + c));
        }
        UNROLL for (int i = 0; i < kTogether * chunks; ++i) {
          tile.set_chunk(batch + i % chunks,
                         plus(tile.chunk(batch + i % chunks), parts[i / chunks][i % chunks]));
        }
        scheduling_fence();
      }
    }
  }

  DEVICE u64 index(u32 rank) const { return u64(work_.slot + rank) * Tile::kWaves + wave_; }

  DEVICE Address address(u32 rank, int chunk) const {
    return reduction_.partials + index(rank) * (Tile::kChunks * kRowBytes) + lane_ * kChunkBytes +
           chunk * kRowBytes;
  }

  const Reduction& reduction_;
  const Work& work_;
  const int wave_;
  const u32 lane_;
  // This wave stands for `rank_` in a group of partials that are `stride_` apart.
  u32 rank_, stride_ = 1, leader_ = 0, members_ = 1;
};
