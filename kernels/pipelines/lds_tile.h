// One operand's tile in LDS: rows along K, with their chunks swizzled against bank conflicts.
#pragma once
#include "operands/tile_share.h"

template <class Share>
struct LdsTile {
  static constexpr int kBytes = Share::kRows * kTileKBytes;
  static constexpr u32 kChunksPerRow = kTileKBytes / kChunkBytes;
  static constexpr u32 kRowsPerLine = kChunksPerRow < 8 ? 8 / kChunksPerRow : 1;
  // A tile that is transposed on its way in is written one row at a time.
  static constexpr int kWrites = Share::kAlongK ? Share::kPieces : kChunkElements;
  // Lanes then write rows a chunk apart. Short ones all start in the same half of the banks, unless
  // the twist spans both rows of a line. On RDNA its addresses would cost a wave of occupancy.
  static constexpr bool kTwistsLine = !Share::kAlongK && kRowsPerLine == 2 && kWave == 64;
  static_assert(Share::kAlongK || kElementBytes == 2);
  using Pieces = typename Share::Piece[Share::kPieces];

  DEVICE static int offset(u32 row, u32 k_byte) {
    if (kTwistsLine) {
      const u32 block = row / kChunkElements, twist = row / 2 % 4 ^ block % 2 * 4 ^ (block & 2);
      return (row * kTileKBytes + k_byte) ^ twist * kChunkBytes;
    }
    const u32 twist = row / kRowsPerLine ^ (Share::kAlongK ? 0 : row / kChunkElements * 2);
    return row * kTileKBytes + (k_byte ^ twist % (8 / kRowsPerLine) * kChunkBytes);
  }

  // The same for a row that is `rows` further down, in a form that folds into an immediate.
  DEVICE static int offset(u32 row, u32 k_byte, u32 rows) {
    constexpr u32 kPeriod = Share::kAlongK ? 8 : 4 * kChunkElements;
    return offset(row + rows % kPeriod, k_byte) + rows / kPeriod * kPeriod * kTileKBytes;
  }

  DEVICE static void write(int base, Share share, const Pieces& pieces, int which) {
    const u32 k_byte = share.k(0) * kElementBytes;
    if constexpr (Share::kAlongK) {
      lds_write(base + offset(share.row(0), k_byte, Share{0}.row(which)), pieces[which]);
    } else if constexpr (Share::kPieces == 1) {
      lds_write<u16>(base + offset(share.row(0) + which, k_byte),
                     pieces[0][which / 2] >> which % 2 * 16);
    } else {
      constexpr int kRun = Share::kPieces < kChunkElements ? Share::kPieces : kChunkElements;
      UNROLL for (int first = 0; first < Share::kPieces; first += kRun) {
        Vec<u32, kRun / 2> run;
        UNROLL for (int i = 0; i < kRun; i += 2) {
          run[i / 2] =
              halves_of(pieces[first + i][which / 2], pieces[first + i + 1][which / 2], which % 2);
        }
        lds_write(base + offset(share.row(0) + which, k_byte + first * kElementBytes), run);
      }
    }
  }
};
