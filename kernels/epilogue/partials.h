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
    return from_first_lane(lane == 0 && atomic_add(at_, u64(1)) + 1 == zero_ + count);
  }

  DEVICE void retire() const { store(at_, u64(0)); }

 private:
  Address at_;
  u64 zero_, seen_;
};

// Returns whether this wave now holds the whole sum, and so has the output to write.
template <class Tile>
DEVICE bool reduce(Tile& tile, const Reduction& reduction, const Work& work, u32 lane) {
  using Four = Vec<float, 4>;
  constexpr int kRowBytes = kWave * kChunkBytes, kTogether = Tile::kPartialsInFlight;
  const auto index = [&](u32 rank) { return u64(work.slot + rank) * Tile::kWaves + tile.wave; };
  const auto partial = [&](u32 rank) {
    return reduction.partials + index(rank) * (Tile::kChunks * kRowBytes) + lane * kChunkBytes;
  };
  const auto plus = [](Four a, Four b) {
    return kInput == Type::int8 ? bits_as<Four>(bits_as<Chunk>(a) + bits_as<Chunk>(b)) : a + b;
  };

  ROLLED for (u32 level = 0; 1u << level < work.contributors; level += reduction.fan_in_log2) {
    const u32 stride = 1u << level, span = stride << reduction.fan_in_log2;
    const u32 rank = work.rank & -stride, leader = rank & -span;
    const u32 end = min(leader + span, work.contributors),
              members = (end - leader + stride - 1) >> level;
    if (members == 1) continue;

    // The second member of a group never leads one, so its counter is free for this group.
    const Counter counter(reduction.counters + index(leader + stride) * sizeof(u64), reduction.tag);
    // The first two terms of a sum commute, so either can stay in registers if it comes last.
    const bool stays = rank <= leader + stride && counter.stands_at(members - 1);
    if (!stays) {
      const Address own = partial(rank);
      UNROLL for (int c = 0; c < Tile::kChunks; ++c) store(own + c * kRowBytes, tile.chunk(c));
      if (!counter.reaches(members, lane)) return false;
      UNROLL for (int c = 0; c < Tile::kChunks; ++c) tile.set_chunk(c, 0);
    }
    counter.retire();
    acquire_from_device();

    ROLLED for (u32 first = leader; first < end; first += kTogether * stride) {
      Four parts[kTogether][Tile::kChunks] = {};
      UNROLL for (int i = 0; i < kTogether; ++i) {
        const u32 member = first + i * stride;
        if (member >= end || (stays && member == rank)) continue;
        UNROLL for (int c = 0; c < Tile::kChunks; ++c) {
          parts[i][c] = load_coherent<Four>(partial(member) + c * kRowBytes);
          if (kTogether == 1) tile.set_chunk(c, plus(tile.chunk(c), parts[i][c]));
        }
      }
      UNROLL for (int i = 0; kTogether > 1 && i < kTogether; ++i) {
        UNROLL for (int c = 0; c < Tile::kChunks; ++c)
            tile.set_chunk(c, plus(tile.chunk(c), parts[i][c]));
      }
    }
  }
  return true;
}
