#include "dispatch.h"
#include "ops.h"

#include ENGINE_SCALE_TABLE

void scale(Matrix &x, int64_t head_dim) {
  auto *kernel = dispatch("scale", kScaleTable, {x.width, head_dim});
  if (kernel(x.values.data(), x.rows) != 0) throw std::runtime_error("scale: the kernel failed");
}
