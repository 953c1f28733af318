// serve [WIDTH HEAD_DIM] prints (i + 3) / sqrt(HEAD_DIM) for each element i of two rows.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <numeric>

#include "ops.h"

int main(int argc, char **argv) try {
  const int64_t width = argc > 2 ? std::atoi(argv[1]) : 16, head_dim = argc > 2 ? std::atoi(argv[2]) : 4;
  Matrix x(2, width), update(2, width);
  std::iota(x.values.begin(), x.values.end(), 0.0f);
  update.values.assign(update.values.size(), 3.0f);
  residual_add(x, update);
  scale(x, head_dim);
  for (float value : x.values) std::printf("%g ", value);
  std::puts("");
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
