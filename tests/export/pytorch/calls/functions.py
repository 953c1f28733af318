from dataclasses import dataclass

import tilelang
import tilelang.language as T
import torch


@tilelang.jit(out_idx=[-1])
def twice(dtype):
    n = T.dynamic("n")

    @T.prim_func
    def main(x: T.Tensor((n,), dtype), y: T.Tensor((n,), dtype)):
        with T.Kernel(n) as i:
            y[i] = T.cast(T.cast(x[i], "float32") * 2, dtype)

    return main


@tilelang.jit(out_idx=[-1])
def rot(dim, rot_dim, negate=False, scale=2):
    @T.prim_func
    def main(x: T.Tensor((dim,), "float32"), y: T.Tensor((dim,), "float32")):
        with T.Kernel(dim) as d:
            y[d] = T.if_then_else(d < rot_dim, x[d] * scale, x[d]) * (-1 if negate else 1)

    return main


@tilelang.jit(out_idx=[-1])
def bucket(tokens):
    m = T.dynamic("m")

    @T.prim_func
    def main(x: T.Tensor((m,), "float32"), y: T.Tensor((m,), "float32")):
        with T.Kernel(m) as i:
            y[i] = x[i] + tokens

    return main


@tilelang.jit
def affine(x, bias=None, factor: T.float32 = 2.0, with_bias: bool = False):
    n = T.const("n")
    x: T.Tensor((n,), "float32")
    bias: T.Tensor((n,), "float32")
    y = T.empty((n,), "float32")
    with T.Kernel(n) as i:
        y[i] = x[i] * factor + (bias[i] if with_bias else 0)
    return y


@tilelang.jit
def gapped(offset: int, x, width: int, bias, factor: T.float32):
    """The tensor shows `width`, so a call can leave it out from among the others."""
    x: T.Tensor((width,), "float32")
    bias: T.Tensor((width,), "float32")
    y = T.empty((width,), "float32")
    with T.Kernel(width) as i:
        y[i] = x[i] * factor + offset
    return y


@tilelang.jit
def capped(width: int, cap, x, factor: T.float32 = 2.0):
    """`cap` must be given and may be None, after a parameter that can be left out."""
    x: T.Tensor((width,), "float32")
    y = T.empty((width,), "float32")
    with T.Kernel(width) as i:
        y[i] = x[i] * factor + (0 if cap is None else cap)
    return y


@tilelang.jit
def moved(x, offset: int, factor: T.float32):
    """A parameter that is compiled in stands before one that is not."""
    x: T.Tensor((2,), "float32")
    y = T.empty((2,), "float32")
    with T.Kernel(2) as i:
        y[i] = x[i] * factor + offset
    return y


@tilelang.jit(out_idx=[-1])
def with_size():
    n = T.dynamic("n")

    @T.prim_func
    def main(x: T.Tensor((n,), "float32"), n: n, add: T.int32, y: T.Tensor((n,), "float32")):
        with T.Kernel(n) as i:
            y[i] = x[i] + add

    return main


@dataclass(frozen=True)
class Config:
    step: int
    sign: int = 1


@tilelang.jit(out_idx=[-1])
def typed(limit, tile, config: "Config | None", kind):
    assert tile in ((1, (2, 3)), (4, (5, 6))) and type(config) is Config
    assert kind is torch.float16 if limit is None else type(kind) is type(T.float32)

    @T.prim_func
    def main(y: T.Tensor((1,), "int32")):
        with T.Kernel(1):
            y[0] = (0 if limit is None else limit) + 10 * tile[1][1] + 100 * config.step * config.sign

    return main


def low_bits():
    n = T.dynamic("n")

    @T.prim_func
    def main(x: T.Tensor((n,), "float32"), y: T.Tensor((n & 7,), "float32")):
        with T.Kernel(n & 7) as i:
            y[i] = x[0]

    return main


def grid():
    @T.prim_func
    def main(count: T.Tensor((1,), "int32"), rows: T.int32, columns: T.int32):
        if rows < 100_000:
            with T.Kernel(rows * columns):
                count[0] += 1

    return main


@tilelang.jit(out_idx=[-1])
def transposed(flip):
    m, k = T.dynamic("m"), T.dynamic("k")

    @T.prim_func
    def main(x: T.Tensor((k, m) if flip else (m, k), "float32"), y: T.Tensor((m,), "float32")):
        with T.Kernel(m) as i:
            y[i] = k

    return main


def rounded_up():
    n = T.dynamic("n")

    @T.prim_func
    def main(x: T.Tensor((n,), "float32"), y: T.Tensor((T.Cast("int32", T.sqrt(T.Cast("float32", n))),), "float32")):
        with T.Kernel(1):
            y[0] = x[0]

    return main
