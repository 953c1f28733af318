"""A family's `_find` against a scan of the same table, at 1,000 variants."""

import subprocess
import sys
import tempfile
from pathlib import Path

MANIFEST = """\
version: 1
targets:
  cpu: {toolchain: host, batch: 250}
kernels:
  gemm:
    script: generate.py
    function: generate
    batchable: true
    variants:
      dtype: [float16, bfloat16, float32, int8]
      k: {from: 512, to: 5120, step: 512}
      m: {from: 16, to: 400, step: 16}
    dispatch: {dtype: exact, k: exact, m: at_least}
"""
GENERATOR = """\
def generate(**_):
    return 'extern "C" int call() { return 0; }'
"""
# The scan is the best that a hand-written one can be: integers first, and it stops at the first row that fits.
PROGRAM = r"""
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

#include "kernels.h"

struct Query { const char *dtype; int64_t k, m; };

__attribute__((noinline)) gemm_fn scan(const char *dtype, int64_t k, int64_t m) {
  for (const gemm_variant *v = gemm_variants(); v->key; ++v)
    if (v->params.k == k && v->params.m >= m && !std::strcmp(v->params.dtype, dtype)) return v->call;
  return nullptr;
}

double nanoseconds(gemm_fn (*find)(const char *, int64_t, int64_t), const std::vector<Query> &queries) {
  auto start = std::chrono::steady_clock::now();
  for (const Query &query : queries) asm volatile("" : : "r"(find(query.dtype, query.k, query.m)));
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / queries.size();
}

int main() {
  const char *dtypes[] = {"float16", "bfloat16", "float32", "int8"};
  std::mt19937 chance(0);
  std::vector<Query> queries(5000);
  for (Query &query : queries) {
    query = {dtypes[chance() % 4], int64_t(1 + chance() % 10) * 512, int64_t(1 + chance() % 400)};
    gemm_fn found = gemm_find(query.dtype, query.k, query.m);
    if (!found || found != scan(query.dtype, query.k, query.m)) return 1;
  }
  double ours = 1e9, theirs = 1e9;
  for (int round = 0; round < 100; ++round) {
    ours = std::min(ours, nanoseconds(gemm_find, queries));
    theirs = std::min(theirs, nanoseconds(scan, queries));
  }
  std::printf("random requests, best of 100 rounds: _find %.0f ns, a scan %.0f ns, %.1f times as long\n",
              ours, theirs, theirs / ours);
}
"""


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {"kernels.yaml": MANIFEST, "generate.py": GENERATOR, "main.cpp": PROGRAM}.items():
            Path(folder, name).write_text(text)
        build = [sys.executable, "-m", "orchestrator", "build"]
        subprocess.run(build, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        link = ["c++", "-O2", "-Igenerated/cpu/include", "main.cpp", "generated/cpu/libkernels.a", "-o", "main"]
        subprocess.run(link, cwd=folder, check=True)
        subprocess.run([Path(folder, "main")], check=True)
