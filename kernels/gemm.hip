// GEMM: data-parallel, split-K or Stream-K, as the arguments say.
#include "epilogue/epilogue.h"
#include "partitioners/stream_k.h"
#include "pipelines/pipeline.h"

DEVICE void gemm(const GemmArguments& arguments) {
  run(StreamK(arguments), strided_a, Epilogue<MatrixRows>{arguments.program, arguments.reduction});
}

KERNEL(GemmArguments, gemm)
