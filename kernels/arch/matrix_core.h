// A 16x16 product that one wave does from its registers.
#pragma once

#ifdef __NVPTX__
#include "arch/mma_sync.h"
#else
#include "arch/amd_matrix_core.h"
#endif
