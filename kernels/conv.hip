// Forward convolution as an implicit GEMM for each group.
#include "epilogue/epilogue.h"
#include "operands/image.h"
#include "partitioners/stream_k.h"
#include "pipelines/pipeline.h"
#if HW_BUFFERED
#include "operands/buffered_image.h"
#elif HW_IM2COL
#include "operands/boxed_image.h"
#endif

DEVICE void conv(const ConvArguments& arguments) {
  const auto& [gemm, geometry, taps] = arguments;
  const auto image = [&](const Work& work, u32 thread) {
    using Share = ShareOfA<HW_VECTOR_BYTES>;
#if HW_BUFFERED
    return BufferedImage<Share>(panel_of_a(work), arguments.geometry, arguments.taps, {thread});
#elif HW_IM2COL
    return BoxedImage<kWorkgroupM>(panel_of_a(work), arguments.geometry);
#elif HW_GATHERS
    return Image<Share>(panel_of_a(work), arguments.geometry, {thread});
#else
    return strided_a(work, thread);  // 1x1 with stride 1: the input is a matrix as it stands
#endif
  };
  run(StreamK(gemm), image, Epilogue<ImageRows>{gemm.program, gemm.reduction, {geometry.pixels}});
}

KERNEL(ConvArguments, conv)
