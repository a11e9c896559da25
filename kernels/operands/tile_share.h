// Which pieces of an operand's tile one thread moves.
#pragma once
#include "config.h"

// Along K: a piece is part of one row, and a thread has the same part of several rows.
// Across K: a piece is a chunk of rows at one k, and a thread has neighbouring ks of those rows.
template <int Rows, bool AlongK, int Loaders, int PieceBytes = kChunkBytes>
struct TileShare {
  static constexpr int kRows = Rows;
  static constexpr bool kAlongK = AlongK;
  static constexpr int kPieceBytes = PieceBytes;
  static constexpr int kPieces = Rows * kTileKBytes / PieceBytes / Loaders;
  static constexpr int kPiecesPerRow = kTileKBytes / PieceBytes;
  // Hardware merges the loads of four neighbouring lanes, so those stay side by side.
  static constexpr int kNeighbours = Rows / kChunkElements < 4 ? Rows / kChunkElements : 4;
  using Piece = Vec<u32, PieceBytes / 4>;

  u32 thread;

  DEVICE u32 row(int piece) const {
    if (AlongK) return thread / kPiecesPerRow + piece * (Loaders / kPiecesPerRow);
    const u32 block = thread / kNeighbours / (kTileK / kPieces);
    return (block * kNeighbours + thread % kNeighbours) * kChunkElements;
  }

  DEVICE u32 k(int piece) const {
    if (AlongK) return thread % kPiecesPerRow * (PieceBytes / kElementBytes);
    return thread / kNeighbours % (kTileK / kPieces) * kPieces + piece;
  }
};
