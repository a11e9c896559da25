// The shape of one matrix kernel. The build gives each value as a macro.
#pragma once
#include "arch/arch.h"

constexpr Type kInput = Type::HW_A_TYPE;
constexpr int kElementBytes = HW_ELEMENT_BYTES;
constexpr int kChunkElements = kChunkBytes / kElementBytes;

constexpr int kTileM = HW_TILE_M, kTileN = HW_TILE_N, kTileK = HW_TILE_K;
constexpr int kTileKBytes = kTileK * kElementBytes;
constexpr int kWaveM = HW_WAVE_M, kWaveN = HW_WAVE_N;

// Whether an operand is contiguous along K, or along its other axis.
constexpr bool kAAlongK = HW_A_ALONG_K, kBAlongK = HW_B_ALONG_K;
