// Squares a matrix with a TileLang kernel, and sums its rows with a Triton one. It needs no Python to run.
#include <cuda_runtime_api.h>

#include <cstdio>

#include "kernels.h"

int fail(const char *why) { return std::fprintf(stderr, "%s\n", why), 1; }

int main() {
  const int rows = 2, width = 3;
  float matrix[rows * width] = {0, 1, 2, 3, 4, 5}, result[rows], *x, *sums;
  if (cudaMalloc((void **)&x, sizeof matrix) || cudaMalloc((void **)&sums, sizeof result)) {
    return fail("this program needs an NVIDIA GPU");
  }
  cudaMemcpy(x, matrix, sizeof matrix, cudaMemcpyHostToDevice);
  if (square_call(x, rows * width, nullptr)) return fail(square_last_error());
  if (row_sum_call(x, sums, width, rows, nullptr)) return fail(row_sum_last_error());
  if (const cudaError_t error = cudaMemcpy(result, sums, sizeof result, cudaMemcpyDeviceToHost)) {
    return fail(cudaGetErrorString(error));
  }
  std::printf("%g %g\n", result[0], result[1]);
}
