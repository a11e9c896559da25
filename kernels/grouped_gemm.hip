// Many GEMMs in one launch.
#include "epilogue/epilogue.h"
#include "partitioners/groups.h"
#include "pipelines/pipeline.h"

DEVICE void grouped_gemm(const GroupedArguments& arguments) {
  run(Groups(arguments), strided_a, Epilogue<MatrixRows>{arguments.program, arguments.reduction});
}

KERNEL(GroupedArguments, grouped_gemm)
