"""A launch from C++, and each kernel's time on the GPU, against the same source built with `nvcc -c`."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from .by_hand import compiler
from .timing import ORCHESTRATE, measure, report
from .workloads import write_project

PROGRAM = r"""
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>
#include "kernels.h"

extern "C" decltype(k0_call) plain_k0_call;
extern "C" decltype(k1_call) plain_k1_call;
extern "C" decltype(k2_call) plain_k2_call;

// Microseconds for each call: until it returns, or until the GPU has done it.
template <class Call> double microseconds(Call call, bool waits) {
  cudaDeviceSynchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int n = 0; n < 100; ++n) if (call()) std::exit(1);
  if (waits && cudaDeviceSynchronize()) std::exit(2);
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / 100;
}

template <class Function, class Call> void compare(const char *name, Function ours, Function plain, Call call) {
  for (bool waits : {false, true}) {
    std::vector<double> times[2];
    for (int round = 0; round < (waits ? 41 : 401) * 2; ++round) {
      const Function function = round % 2 ? plain : ours;
      times[round % 2].push_back(microseconds([&] { return call(function, waits ? 32768 : 128); }, waits));
    }
    for (auto &each : times) std::sort(each.begin(), each.end());
    const size_t middle = times[0].size() / 2;
    std::printf("%s, %s|%f|%f\n", name, waits ? "on the GPU" : "a launch", times[0][middle], times[1][middle]);
  }
}

int main() {
  void *a, *b, *c;
  for (void **each : {&a, &b, &c}) if (cudaMalloc(each, 1 << 26) || cudaMemset(*each, 0, 1 << 26)) return 3;
  compare("GEMM", k0_call, plain_k0_call, [&](auto call, int rows) { return call(a, b, c, rows, nullptr); });
  compare("softmax", k1_call, plain_k1_call, [&](auto call, int rows) { return call(a, b, rows, nullptr); });
  compare("elementwise", k2_call, plain_k2_call, [&](auto call, int rows) { return call(a, b, 1, rows, nullptr); });
}
"""


def run() -> None:
    if not (shutil.which("nvcc") and shutil.which("nvidia-smi")):
        print("skipped: it needs nvcc and a GPU")
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure(ORCHESTRATE, "build", "-f", write_project(folder, "mixed", 3))
        sources = [each["file"] for each in json.loads((folder / "generated/compile_commands.json").read_text())]
        for number, source in enumerate(sources):
            text = Path(source).read_text().replace(f"k{number}_", f"plain_k{number}_")
            # TileLang's debug header defines functions that two objects cannot both have.
            (folder / f"plain{number}.cu").write_text(text.replace("#include <tl_templates/cuda/debug.h>", ""))
        (folder / "main.cu").write_text(PROGRAM)
        made, files = folder / "generated/mixed", sorted(folder.glob("*.cu"))
        measure(*compiler("cuda"), "-t0", f"-I{made}/include", *files, made / "libkernels.a", "-o", folder / "main")
        lines = subprocess.run([folder / "main"], check=True, capture_output=True, text=True).stdout.splitlines()
    for what, ours, plain in (line.split("|") for line in lines):
        report(f"{what}, {float(ours):.2f} us, times `nvcc -c`'s", float(ours) / float(plain), at_most=1.03)
