// The moves from which AMD's K loops are made: global memory -> registers -> LDS -> fragments.
#pragma once
#include "pipelines/lds_tile.h"
#include "pipelines/wave_tile.h"

template <class A, class B>
class Feed {
  using TileA = LdsTile<typename A::Share>;
  using TileB = LdsTile<typename B::Share>;
  static constexpr int kLoadsA = A::Share::kPieces;

 public:
  static constexpr int kBufferBytes = TileA::kBytes + TileB::kBytes;
  static_assert(kBufferBytes <= HW_LDS_BYTES);
  static constexpr int kLoads = kLoadsA + B::Share::kPieces;
  static constexpr int kWrites = TileA::kWrites + TileB::kWrites;
  static constexpr int kReads = WaveTile::kRows + WaveTile::kCols;

  struct Registers {
    typename TileA::Pieces a;
    typename TileB::Pieces b;
  };

  DEVICE Feed(const A& a, const B& b, const Work& work, const WaveTile& tile, u32 thread)
      : a_(a), b_(b), work_(work), tile_(tile), thread_(thread) {}

  // The last tile of K may be ragged. It goes first, so that the loop needs no masks.
  // Turns before the first are all zeros.
  DEVICE void load_early(Registers& into, int turn) const {
    const u32 tile = turn == 0 ? work_.end - 1 : work_.begin + turn - 1;
    const u32 k = turn < 0 ? work_.problem->k : tile * kTileK;
    load_tile<true>(k * kElementBytes)(into, 0, kLoads);
  }

  // Where the tile of any turn but the first starts, modulo 2^32.
  DEVICE u32 k_byte_of(int turn) const { return u32(work_.begin + turn - 1) * kTileKBytes; }

  DEVICE void load(Registers& into, int turn) const {
    whole_tile(k_byte_of(turn))(into, 0, kLoads);
  }

  // Gives a function that does some of the writes of `registers`, and refills the pieces that they
  // free with the tile at `k_byte`.
  DEVICE auto exchange(int buffer, Registers& registers, u32 k_byte) const {
    return [=, this, &registers, load = whole_tile(k_byte)](int first, int last) {
      write(buffer, registers, first, last);
      load(registers, loads_freed_by(first), loads_freed_by(last));
    };
  }

  // One wait for the whole tile, in place of one before each write.
  DEVICE void await(Registers& loading) const { pin(loading.b[B::Share::kPieces - 1]); }

  DEVICE void write(int buffer, const Registers& from, int first = 0, int last = kWrites) const {
    const int base = buffer * kBufferBytes;
    UNROLL for (int i = first; i < last; ++i) {
      if (i < TileA::kWrites)
        TileA::write(base, {thread_}, from.a, i);
      else
        TileB::write(base + TileA::kBytes, {thread_}, from.b, i - TileA::kWrites);
    }
  }

  DEVICE void read(WaveTile::Fragments& into, int buffer, int step, int first = 0,
                   int last = kReads) const {
    const int base = buffer * kBufferBytes;
    UNROLL for (int i = first; i < last; ++i) {
      if (i < WaveTile::kCols)
        into.b[i] = fragment<TileB>(base + TileA::kBytes, tile_.col, i, step);
      else
        into.a[i - WaveTile::kCols] = fragment<TileA>(base, tile_.row, i - WaveTile::kCols, step);
    }
  }

 private:
  // How many loads may be issued once this many writes have emptied their registers.
  DEVICE static constexpr int loads_freed_by(int writes) {
    if (writes < TileA::kWrites) return writes;
    if (writes < kWrites) return kLoadsA + writes - TileA::kWrites;
    return kLoads;
  }

  // Gives a function that does some of a tile's loads.
  template <bool Edge>
  DEVICE auto load_tile(u32 k_byte) const {
    const auto a = a_.template loader<Edge>(k_byte);
    const auto b = b_.template loader<Edge>(k_byte);
    return [=](Registers& into, int first, int last) {
      UNROLL for (int i = first; i < last; ++i) {
        if (i < kLoadsA)
          into.a[i] = a(i);
        else
          into.b[i - kLoadsA] = b(i - kLoadsA);
      }
    };
  }

  // Past the end this is some tile again, so that the loop needs no tail.
  DEVICE auto whole_tile(u32 k_byte) const {
    const u32 last = u32(max(work_.end - 2, 0)) * kTileKBytes;
    return load_tile<false>(k_byte < last ? k_byte : last);
  }

  template <class Tile>
  DEVICE matrix_core::Fragment fragment(int base, int first_row, int index, int step) const {
    using namespace matrix_core;
    const u32 lane = thread_ % kWave;
    using Chunks = Gather<kChunkBytes, true>;
    return Chunks::read([&](int c) {
      const int k_byte = (step * kStepChunks + Chunks::k(lane, c)) * kChunkBytes;
      return base + Tile::offset(first_row + Chunks::row(lane, c), k_byte, index * kSize);
    });
  }

  const A& a_;
  const B& b_;
  const Work& work_;
  const WaveTile& tile_;
  const u32 thread_;
};
