// Forward convolution as an implicit GEMM for each group.
#include "epilogue/epilogue.h"
#include "operands/image.h"
#include "partitioners/stream_k.h"
#include "pipelines/pipeline.h"

DEVICE void conv(const ConvArguments& arguments) {
  const auto& [gemm, geometry] = arguments;
  const auto image = [&](const Work& work, u32 thread) {
    if constexpr (HW_GATHERS) {
      return Image<ShareOfA<HW_VECTOR_BYTES>>(panel_of_a(work), arguments.geometry, {thread});
    } else {
      return strided_a(work, thread);  // 1x1 with stride 1: the input is a matrix as it stands
    }
  };
  run(StreamK(gemm), image, Epilogue<ImageRows>{gemm.program, gemm.reduction, {geometry.pixels}});
}

KERNEL(ConvArguments, conv)
