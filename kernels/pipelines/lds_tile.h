// One operand's tile in LDS: rows along K, with their chunks swizzled against bank conflicts.
#pragma once
#include "operands/tile_share.h"

template <class Share>
struct LdsTile {
  static constexpr u32 kChunksPerRow = kTileKBytes / kChunkBytes;
  static constexpr u32 kRowsPerLine = kChunksPerRow < 8 ? 8 / kChunksPerRow : 1;
  // A tile that is transposed on its way in is written at once, since each row needs every piece.
  static constexpr int kWrites = Share::kAlongK ? Share::kPieces : 1;
  // Its lanes write rows a chunk apart. Short ones all start in the same half of the banks, unless
  // the twist spans both rows of a line. On RDNA its addresses would cost a wave of occupancy, so
  // there rows are padded instead: each by one chunk, and each block of them by two more.
  static constexpr bool kShortAcross = !Share::kAlongK && kRowsPerLine == 2;
  static constexpr bool kPadded = kShortAcross && kWave == 32;
  static constexpr int kBytes = Share::kRows * (kTileKBytes + kPadded * kChunkBytes * 5 / 4);
  static_assert(Share::kAlongK || kElementBytes == 2);
  using Pieces = typename Share::Piece[Share::kPieces];

  DEVICE static int offset(u32 row, u32 k_byte) {
    if (kPadded) return row * kTileKBytes + (row + row / kChunkElements * 2) * kChunkBytes + k_byte;
    if (kShortAcross) {
      const u32 block = row / kChunkElements, twist = row / 2 % 4 ^ block % 2 * 4 ^ (block & 2);
      return (row * kTileKBytes + k_byte) ^ twist * kChunkBytes;
    }
    const u32 twist = row / kRowsPerLine ^ (Share::kAlongK ? 0 : row / kChunkElements * 2);
    return row * kTileKBytes + (k_byte ^ twist % (8 / kRowsPerLine) * kChunkBytes);
  }

  // The same for a row that is `rows` further down, in a form that folds into an immediate.
  DEVICE static int offset(u32 row, u32 k_byte, u32 rows) {
    if (kPadded) return offset(row, k_byte) + offset(rows, 0);
    constexpr u32 kPeriod = Share::kAlongK ? 8 : 4 * kChunkElements;
    return offset(row + rows % kPeriod, k_byte) + rows / kPeriod * kPeriod * kTileKBytes;
  }

  DEVICE static void write(int base, Share share, const Pieces& pieces, int which) {
    if constexpr (Share::kAlongK) {
      const u32 k_byte = share.k(0) * kElementBytes;
      lds_write(base + offset(share.row(0), k_byte, Share{0}.row(which)), pieces[which]);
    } else {
      UNROLL for (int row = 0; row < kChunkElements; ++row) write_row(base, share, pieces, row);
    }
  }

 private:
  // Gathers one of the rows that the pieces run across.
  DEVICE static void write_row(int base, Share share, const Pieces& pieces, int row) {
    const auto place = [&](int piece) {
      return base + offset(share.row(0), share.k(piece) * kElementBytes, row);
    };
    if constexpr (Share::kPieces == 1) {
      lds_write<u16>(place(0), pieces[0][row / 2] >> row % 2 * 16);
    } else {
      constexpr int kRun = Share::kPieces < kChunkElements ? Share::kPieces : kChunkElements;
      UNROLL for (int first = 0; first < Share::kPieces; first += kRun) {
        Vec<u32, kRun / 2> run;
        UNROLL for (int i = 0; i < kRun; i += 2) {
          run[i / 2] =
              halves_of(pieces[first + i][row / 2], pieces[first + i + 1][row / 2], row % 2);
        }
        lds_write(place(first), run);
      }
    }
  }
};
