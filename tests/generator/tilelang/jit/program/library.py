"""Kernels as libraries write them. Each is reached by another route to the JIT."""

import dataclasses
import enum
import functools
import os

import tilelang
import tilelang.language as T
import torch

CPU = {"target": "c", "target_host": "c", "execution_backend": "cython"}
OFFSET = 1


class Mode(enum.Enum):
    ADD, SUBTRACT = 1, -1


@dataclasses.dataclass(frozen=True)
class Config:
    factors: tuple
    dtype: torch.dtype
    mode: Mode


def adding(n, amount):
    @T.prim_func
    def main(x: T.Tensor((n,), "float32"), y: T.Tensor((n,), "float32")):
        with T.Kernel(n, threads=1) as i:
            y[i] = x[i] + amount

    return main


@tilelang.jit(out_idx=[-1], **CPU)
def typed(n, config, dtype, with_bias=False):
    factor = config.factors[0] * config.mode.value * (2 if config.dtype == torch.int8 else 3)
    n = 2 * n  # What is recorded must be the argument, and not this.

    @T.prim_func
    def main(x: T.Tensor((n,), dtype), bias: T.Tensor((n,), dtype), y: T.Tensor((n,), dtype)):
        with T.Kernel(n, threads=1) as i:
            y[i] = x[i] * factor + OFFSET + int(os.environ.get("MORE", 0)) + (bias[i] if with_bias else 0)

    return main


@tilelang.jit(**CPU)
def eager(x, scale: T.float32, shift=0):
    n, rows = T.const("n"), T.dynamic("rows")
    x: T.Tensor((rows, n), "float32")
    scaled, total = T.empty((rows, n), "float32"), T.empty((rows,), "float32")
    with T.Kernel(rows, threads=1) as row:
        total[row] = 0
        for i in T.serial(n):
            scaled[row, i] = x[row, i] * scale + shift
            total[row] += x[row, i]
    return scaled, total


@tilelang.jit(out_idx=[0], **CPU)
def counting(n):
    @T.prim_func
    def main(y: T.Tensor((n,), "int32")):
        with T.Kernel(n, threads=1) as i:
            y[i] = i

    return main


@tilelang.jit(out_idx=[-1], **CPU)
def warmed(n):
    return adding(n, 2)


@functools.cache
def nested(n):
    @tilelang.jit(out_idx=[-1], **CPU)
    def inner():
        return adding(n, 3)

    return inner


def mapper(n, function):
    @T.prim_func
    def main(x: T.Tensor((n,), "float32")):
        with T.Kernel(n, threads=1) as i:
            x[i] = function(x[i])

    return tilelang.compile(main, **CPU)


class Proxy:
    """It stands for the decorator's result until the first call, as in vLLM."""

    def __init__(self, function):
        self.made = functools.cache(lambda: tilelang.jit(function, out_idx=[-1], **CPU))

    def __call__(self, *arguments, **keywords):
        return self.made()(*arguments, **keywords)


@Proxy
def proxied(n):
    return adding(n, 4)


def wrong_for_small_tiles(n, tile):
    return adding(n, 5 if tile == 8 else 0)


@tilelang.autotune(configs=[{"tile": 4}, {"tile": 8}])
@tilelang.jit(out_idx=[-1], **CPU)
def tuned(n, tile=None):
    return wrong_for_small_tiles(n, tile)


@tilelang.jit(out_idx=[-1], compile_flags=["-Iinclude"], **CPU)
def with_header(n):
    @T.prim_func
    def main(x: T.Tensor((n,), "float32"), y: T.Tensor((n,), "float32")):
        with T.Kernel(n, threads=1) as i:
            T.import_source('#include "amount.h"\n')
            y[i] = x[i] + T.call_extern("float32", "amount")

    return main
