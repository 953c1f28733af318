#include "rope_wrapper.h"

#include <limits>
#include <stdexcept>
#include <string>

#include "tilelang_kernels.h"

namespace kernels {
namespace {

template <class T>
void require_shape(const char *name, Matrix<T> matrix, int64_t rows, int64_t cols) {
  if (matrix.rows != rows || matrix.cols != cols) {
    throw std::invalid_argument(std::string("rope_in_place: ") + name + " is " + std::to_string(matrix.rows) + " x " +
                                std::to_string(matrix.cols) + ", but must be " + std::to_string(rows) + " x " +
                                std::to_string(cols));
  }
  if (matrix.data == nullptr && rows > 0) {
    throw std::invalid_argument(std::string("rope_in_place: ") + name + " has no data");
  }
}

// A GPU entry takes a stream after the arguments that a CPU entry takes.
template <class... Stream>
int32_t launch(int32_t (*entry)(float *, float *, float *, int32_t, Stream...), float *x, const float *sin,
               const float *cos, int32_t rows, [[maybe_unused]] void *stream) {
  return entry(x, const_cast<float *>(sin), const_cast<float *>(cos), rows, static_cast<Stream>(stream)...);
}

}  // namespace

void rope_in_place(Matrix<float> x, Matrix<const float> sin, Matrix<const float> cos, void *stream) {
  if (x.rows < 0 || x.rows > std::numeric_limits<int32_t>::max()) {
    throw std::invalid_argument("rope_in_place: x has " + std::to_string(x.rows) + " rows");
  }
  require_shape("x", x, x.rows, XLLM_TL_ROPE_HEAD_DIM);
  require_shape("sin", sin, x.rows, XLLM_TL_ROPE_ROPE_DIM);
  require_shape("cos", cos, x.rows, XLLM_TL_ROPE_ROPE_DIM);
  if (x.rows > 0 && launch(XLLM_TL_ROPE_ENTRY, x.data, sin.data, cos.data, static_cast<int32_t>(x.rows), stream) != 0) {
    throw std::runtime_error("rope_in_place: the kernel could not be launched");
  }
}

}  // namespace kernels
