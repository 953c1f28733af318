// Squares a matrix with a TileLang kernel, and sums its rows with a Triton one. It needs no Python to run.
#include <cuda_runtime_api.h>

#include <cstdio>

#include "kernels.h"

int fail(const char *why) { return std::fprintf(stderr, "%s\n", why), 1; }

int main() {
  const int rows = 2, width = 3;
  float *x, *sums;
  if (cudaMallocManaged((void **)&x, rows * width * sizeof *x) || cudaMallocManaged((void **)&sums, rows * sizeof *x)) {
    return fail("this program needs an NVIDIA GPU");
  }
  for (int at = 0; at < rows * width; ++at) x[at] = at;
  if (square_call(x, rows * width, nullptr)) return fail(square_last_error());
  if (row_sum_call(x, sums, width, rows, nullptr)) return fail(row_sum_last_error());
  if (const cudaError_t error = cudaDeviceSynchronize()) return fail(cudaGetErrorString(error));
  std::printf("%g %g\n", sums[0], sums[1]);
}
