// Sums the partial results of a tile that several workers share. Nobody waits for anybody.
//
// Each wave stores its partial and counts itself in with the same wave of the other contributors.
// The last to arrive sums them in rank order, so the bits never depend on who that was. In a tree
// it then does the same one level up. A linear reduction is a tree of one level.
#pragma once
#include "epilogue/patch.h"
#include "partitioners/work.h"

template <class Tile>
class Partials {
  static constexpr int kVectors = Tile::kLaneVectors;
  static constexpr int kSlabBytes = kVectors * sizeof(Floats) * kWave;
  static constexpr int kCountBits = 20;

 public:
  DEVICE Partials(const Reduction& reduction, const Work& work, int wave, int lane)
      : reduction_(reduction), work_(work), wave_(wave), lane_(lane), rank_(work.rank) {}

  // Whether what this wave holds, or is about to sum, covers all of K.
  DEVICE bool complete() const { return span_ >= work_.contributors; }
  DEVICE bool in_registers() const { return !members_; }

  DEVICE void store(int slab, const Values<kVectors>& values) const {
    UNROLL for (int v = 0; v < kVectors; ++v) {
      ::store<Vec<float, 4>>(address(rank_, slab, 2 * v), values.vector[v].lo);
      ::store<Vec<float, 4>>(address(rank_, slab, 2 * v + 1), values.vector[v].hi);
    }
  }

  DEVICE Values<kVectors> sum(int slab) const {
    constexpr int kTogether = Tile::kPartialsInFlight;
    Values<kVectors> total{};
    ROLLED for (u32 first = 0; first < members_; first += kTogether) {
      Values<kVectors> parts[kTogether] = {};
      UNROLL for (int i = 0; i < kTogether; ++i) {
        if (i && first + i >= members_) continue;
        const u32 rank = rank_ + (first + i) * (span_ >> reduction_.fan_in_log2);
        UNROLL for (int v = 0; v < kVectors; ++v) {
          parts[i].vector[v].lo = load_coherent<Vec<float, 4>>(address(rank, slab, 2 * v));
          parts[i].vector[v].hi = load_coherent<Vec<float, 4>>(address(rank, slab, 2 * v + 1));
        }
      }
      UNROLL for (int i = 0; i < kTogether; ++i) {
        UNROLL for (int v = 0; v < kVectors; ++v) add(total.vector[v], parts[i].vector[v]);
      }
    }
    return total;
  }

  // Counts this wave in. Returns whether it came last, and so has the next sum to do.
  DEVICE bool arrive() {
    u32 stride;
    do {
      stride = span_;
      span_ <<= reduction_.fan_in_log2;
      rank_ &= ~(span_ - 1);
      members_ = (min(span_, work_.contributors - rank_) + stride - 1) >> __builtin_ctz(stride);
    } while (members_ == 1);

    release_to_device();
    wave_barrier();
    bool last = false;
    // The second member of a group never leads one, so its counter is free for this group.
    if (lane_ == 0) last = count_in(reduction_.counters + index(rank_ + stride) * sizeof(u64));
    if (!from_first_lane(last)) return false;
    acquire_from_device();
    return true;
  }

 private:
  // A counter without the tag holds whatever was there before, and is started at zero. The last
  // arrival takes the tag off again. So no launch needs its workspace cleared.
  DEVICE bool count_in(Address counter) const {
    const u64 found = atomic_load(counter), zero = reduction_.tag << kCountBits;
    if ((found ^ zero) >> kCountBits) atomic_replace(counter, found, zero);
    if (atomic_add(counter, u64(1)) + 1 != zero + members_) return false;
    ::store(counter, u64(0));
    return true;
  }

  DEVICE static void add(Floats& total, Floats part) {
    using Integers = Vec<u32, kVector>;
    if (kInput == Type::int8)
      total = bits_as<Floats>(bits_as<Integers>(total) + bits_as<Integers>(part));
    else
      total += part;
  }

  DEVICE u64 index(u32 rank) const { return u64(work_.slot + rank) * Tile::kWaves + wave_; }

  DEVICE Address address(u32 rank, int slab, int chunk) const {
    return reduction_.partials + (index(rank) * Tile::kSlabs + slab) * kSlabBytes +
           u32(lane_ * kChunkBytes) + chunk * kWave * kChunkBytes;
  }

  const Reduction& reduction_;
  const Work& work_;
  const int wave_, lane_;
  u32 rank_, span_ = 1;  // the contributors that this wave now stands for
  u32 members_ = 0;      // the partials that it has to sum for them
};
