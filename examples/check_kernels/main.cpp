// Calls every CPU kernel of the project's manifest, and checks its numbers against plain loops.
#include <cmath>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "rope_wrapper.h"
#include "tilelang_kernels.h"

namespace {

using Floats = std::vector<float>;
int failures = 0;

Floats random_floats(size_t count) {
  static std::mt19937 engine(0);
  std::uniform_real_distribution<float> uniform(-1, 1);
  Floats values(count);
  for (float &value : values) value = uniform(engine);
  return values;
}

void report(const std::string &name, bool passed) {
  std::printf("%-6s %s\n", passed ? "ok" : "WRONG", name.c_str());
  failures += !passed;
}

void compare(const std::string &name, int status, const Floats &got, const Floats &expected) {
  bool close = status == 0;
  for (size_t i = 0; i < got.size(); ++i) close &= std::fabs(got[i] - expected[i]) <= 1e-4f;
  report(name, close);
}

void check_rope() {
  const int rows = 5, head = XLLM_TL_ROPE_HEAD_DIM, rope = XLLM_TL_ROPE_ROPE_DIM;
  Floats x = random_floats(rows * head), sin = random_floats(rows * rope), cos = random_floats(rows * rope);
  Floats expected = x;
  for (int row = 0; row < rows; ++row) {
    for (int i = 0; i < rope; ++i) {
      const int at = row * head + head - rope + i;
      expected[at] = x[at] * cos[row * rope + i] + (i % 2 ? x[at - 1] : -x[at + 1]) * sin[row * rope + i];
    }
  }
  kernels::rope_in_place({x.data(), rows, head}, {sin.data(), rows, rope}, {cos.data(), rows, rope});
  compare("rope, through its wrapper", 0, x, expected);

  bool refused = false;
  try {
    kernels::rope_in_place({x.data(), rows, head - 2}, {sin.data(), rows, rope}, {cos.data(), rows, rope});
  } catch (const std::invalid_argument &) {
    refused = true;
  }
  report("rope's wrapper refuses a wrong shape", refused);
}

void check_elementwise() {
  const int n = 2500;
  Floats a = random_floats(n), b = random_floats(n), out(n), expected(n);
  for (int i = 0; i < n; ++i) expected[i] = a[i] + b[i];
  compare("vector_add", vector_add_call(a.data(), b.data(), out.data(), n), out, expected);
  for (int i = 0; i < n; ++i) expected[i] = a[i] / (1 + std::exp(-a[i])) * b[i] * 0.5f;
  compare("silu_mul", silu_mul_call(a.data(), b.data(), out.data(), 0.5f, n), out, expected);
}

void check_rows() {
  const int rows = 37, cols = 301;
  Floats x = random_floats(rows * cols), out(rows * cols), transposed(rows * cols), sums(rows), expected_sums(rows);
  for (int row = 0; row < rows; ++row) {
    for (int col = 0; col < cols; ++col) {
      transposed[col * rows + row] = x[row * cols + col];
      expected_sums[row] += x[row * cols + col];
    }
  }
  compare("transpose", transpose_call(x.data(), out.data(), rows, cols), out, transposed);
  compare("row_sum", row_sum_call(x.data(), sums.data(), rows, cols), sums, expected_sums);
}

void check_matmul() {
  const int m = 19;
  for (const matmul_variant *variant = matmul_variants(); variant->key; ++variant) {
    const int n = variant->params.n, k = variant->params.k;
    Floats a = random_floats(m * k), b = random_floats(k * n), c(m * n), expected(m * n);
    for (int row = 0; row < m; ++row) {
      for (int col = 0; col < n; ++col) {
        for (int i = 0; i < k; ++i) expected[row * n + col] += a[row * k + i] * b[i * n + col];
      }
    }
    const matmul_fn matmul = XLLM_TL_MATMUL_FIND(n, k, "float32");
    const int status = matmul ? matmul(a.data(), b.data(), c.data(), m) : -1;
    compare(std::string("matmul, through its lookup: ") + variant->description, status, c, expected);
  }
  report("matmul's lookup finds nothing for a size that was not built", !matmul_find(65, 64, "float32"));
}

}  // namespace

int main() {
  check_rope();
  check_elementwise();
  check_rows();
  check_matmul();
  return failures != 0;
}
