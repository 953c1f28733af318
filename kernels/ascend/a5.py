"""Kernels for the Ascend 950, in upstream tilelang's Ascend dialect."""

import tilelang.ascend.language as T


def vector_add(block: int = 1024):
    n = T.dynamic("n")

    @T.prim_func
    def add(a: T.Tensor((n,), "float32"), b: T.Tensor((n,), "float32"), out: T.Tensor((n,), "float32")):
        with T.Kernel(T.ceildiv(n, block)) as tile, T.SimtVF(threads=128):
            for i in T.Parallel(block):
                if tile * block + i < n:
                    out[tile * block + i] = a[tile * block + i] + b[tile * block + i]

    return add


def rope_in_place(head_dim: int, rope_dim: int):
    rows = T.dynamic("rows")
    start = head_dim - rope_dim

    @T.prim_func
    def rope(
        x: T.Tensor((rows, head_dim), "float32"),
        sin: T.Tensor((rows, rope_dim), "float32"),
        cos: T.Tensor((rows, rope_dim), "float32"),
    ):
        with T.Kernel(rows) as row, T.SimtVF(threads=32):
            for pair in T.Parallel(rope_dim // 2):
                even = x[row, start + 2 * pair]
                odd = x[row, start + 2 * pair + 1]
                x[row, start + 2 * pair] = even * cos[row, 2 * pair] - odd * sin[row, 2 * pair]
                x[row, start + 2 * pair + 1] = odd * cos[row, 2 * pair + 1] + even * sin[row, 2 * pair + 1]

    return rope
