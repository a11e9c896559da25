// The rows of A, or the columns of B, that a tile covers.
#pragma once
#include "partitioners/work.h"

struct Panel {
  const Matrix& matrix;
  const TensorMap* maps;
  int batch, first, end, k;

  DEVICE Address batch_start() const { return matrix.data + batch * matrix.batch_stride; }
};

DEVICE Panel panel_of_a(const Work& work) {
  const Problem& problem = *work.problem;
  const int batch = problem.a.batch_stride ? work.batch : 0;
  return {problem.a, problem.a_maps, batch, work.row, work.rows_end, problem.k};
}

DEVICE Panel panel_of_b(const Work& work) {
  const Problem& problem = *work.problem;
  const int batch = problem.b.batch_stride ? work.batch : 0;
  return {problem.b, problem.b_maps, batch, work.col, problem.n, problem.k};
}
