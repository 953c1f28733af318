#pragma once

#include <cstdint>

namespace kernels {

// A contiguous, row-major matrix, in the memory that the target's kernels use.
template <class T>
struct Matrix {
  T *data;
  int64_t rows;
  int64_t cols;
};

// Rotates the last XLLM_TL_ROPE_ROPE_DIM elements of each row of x. On the CPU, `stream` is not used.
// Throws std::invalid_argument if a shape is not what was built, and std::runtime_error if the launch fails.
void rope_in_place(Matrix<float> x, Matrix<const float> sin, Matrix<const float> cos, void *stream = nullptr);

}  // namespace kernels
