"""Kernels that touch each element once."""

import tilelang
import tilelang.language as T


def vector_add(block: int = 1024):
    n = T.dynamic("n")

    @T.prim_func
    def add(a: T.Tensor((n,), "float32"), b: T.Tensor((n,), "float32"), out: T.Tensor((n,), "float32")):
        with T.Kernel(T.ceildiv(n, block), threads=256) as tile:
            for i in T.Parallel(block):
                if tile * block + i < n:
                    out[tile * block + i] = a[tile * block + i] + b[tile * block + i]

    return add


@tilelang.jit
def silu_mul(block: int = 1024):
    """silu(gate) * up * scale, as in a gated feed-forward layer."""
    n = T.dynamic("n")

    @T.prim_func
    def fused(
        gate: T.Tensor((n,), "float32"), up: T.Tensor((n,), "float32"), out: T.Tensor((n,), "float32"), scale: T.float32
    ):
        with T.Kernel(T.ceildiv(n, block), threads=256) as tile:
            for i in T.Parallel(block):
                if tile * block + i < n:
                    value = gate[tile * block + i]
                    out[tile * block + i] = value / (1.0 + T.exp(-value)) * up[tile * block + i] * scale

    return fused
