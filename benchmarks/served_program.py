"""The program of served.py, which knows nothing of us. It prints seconds, a call's microseconds and a sum."""

import sys
import time
import timeit

import tilelang
import torch

import kernels

device = sys.argv[1]
wait = torch.cuda.synchronize if device == "cuda" else lambda: None
torch.manual_seed(0)


def inputs_of(variant):
    if device == "cpu":
        return [*torch.randn(2, 2, 32 + 8 * variant), 0.5]
    width = (256, 512, 1024)[variant % 3] * (variant // 3 + 1)
    shapes = [(2, width)] * 2 if variant % 3 else [(128, 1024), (1024, width), (128, width)]
    return [torch.randn(each, device=device).half() for each in shapes] + [0.5] * (variant % 3 == 2)


calls = list(map(inputs_of, range(24)))
wait()
started = time.perf_counter()
for variant, arguments in enumerate(calls):
    if device == "cpu":
        kernel = tilelang.compile(kernels.cpu(variant), None, "cython", "c", "c")
    else:
        kernel = tilelang.compile(kernels.mixed(variant))
    kernel(*arguments)
wait()
seconds = time.perf_counter() - started
total = sum(each.double().sum().item() for arguments in calls for each in arguments if torch.is_tensor(each))
call = min(timeit.repeat(lambda: kernel(*arguments), wait, number=500, repeat=21)) / 500
print(seconds, call * 1e6, total)
