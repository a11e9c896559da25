// Gives `run(partitioner, operand_a, epilogue)` and `strided_a` for the configured pipeline.
#pragma once

#if HW_WARP_SPECIALIZED
#include "pipelines/specialized.h"
#else
#include "pipelines/synchronous.h"
#endif
