"""On a real GPU, device code from shared calls gives the bits that `nvcc -c` gives for each variant alone."""

import pytest
from support.needs import REPOSITORY

PROGRAM = r"""
#include <cstdio>
#include <cstdlib>
#include <vector>
#include "alone/include/kernels.h"
#include "batched/include/kernels.h"

extern "C" int cudaMalloc(void **, size_t);
extern "C" int cudaMemcpy(void *, const void *, size_t, int);
using Halves = std::vector<uint16_t>;

void *on_device(const Halves &values) {
  void *pointer;
  if (cudaMalloc(&pointer, 2 * values.size()) || cudaMemcpy(pointer, values.data(), 2 * values.size(), 1)) std::exit(2);
  return pointer;
}

Halves random_halves(size_t count) {  // finite and below 2, as float16 and as bfloat16
  Halves values(count);
  for (uint16_t &value : values) value = (std::rand() & 0x87ff) | 0x3800;
  return values;
}

int main() {
  const int m = 333;
  for (auto *variant = batched_matmul_variants(); variant->key; ++variant) {
    const auto [n, k, dtype] = variant->params;
    void *a = on_device(random_halves(m * k)), *b = on_device(random_halves(k * n));
    auto result_of = [&, n = n](auto matmul) {
      Halves c(m * n);
      void *out = on_device(c);
      if (matmul(a, b, out, m, nullptr) || cudaMemcpy(c.data(), out, 2 * c.size(), 2)) std::exit(3);
      return c;
    };
    const Halves batched = result_of(variant->call);
    const bool same = batched == result_of(alone_matmul_find(n, k, dtype)) && batched != Halves(m * n);
    std::printf("%s %s\n", variant->key, same ? "same" : "DIFFERENT");
  }
}
"""


def comparison_program(project):
    variants = {"n": [256, 1024], "k": [512], "dtype": ["float16", "bfloat16"]}
    matmul = {"script": str(REPOSITORY / "kernels/matmul.py"), "function": "matmul", "codegen_args": {"on_gpu": True}}
    hopper = {"toolchain": "cuda", "arch": "sm_90a"}
    targets = {
        "batched": {**hopper, "symbol_prefix": "batched_"},
        "alone": {**hopper, "symbol_prefix": "alone_", "batch": 1, "flags": ["-lineinfo"]},
    }
    project.manifest({"matmul": {**matmul, "variants": variants}}, targets)
    commands = project.build("-v").out.splitlines()
    assert sum(" -gencode " in line and " -c " in line for line in commands) == 4
    libraries = [*map(project.archive, targets), *project.exported("link_libraries", "alone")]
    project.execute(
        ["g++", "-std=c++17", "-Igenerated", project.write("main.cpp", PROGRAM), *libraries, "-o", "compare"]
    )
    return project.root / "compare"


@pytest.mark.gpu
@pytest.mark.cuda
@pytest.mark.tilelang
def test_batching_changes_no_bit(project):
    assert project.execute([comparison_program(project)]).out.count(" same\n") == 4
