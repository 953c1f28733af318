#include "dispatch.h"
#include "ops.h"

#include ENGINE_RESIDUAL_ADD_TABLE

void residual_add(Matrix &x, const Matrix &update) {
  if (x.rows != update.rows || x.width != update.width) throw std::invalid_argument("residual_add: shapes differ");
  auto *kernel = dispatch("residual_add", kResidualAddTable, {x.width});
  if (kernel(x.values.data(), const_cast<float *>(update.values.data()), x.rows) != 0) {
    throw std::runtime_error("residual_add: the kernel failed");
  }
}
