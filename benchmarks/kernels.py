"""The kernels that every contender builds. `variant` numbers them."""

import tilelang.language as T


def cpu(variant: int):
    """A small kernel: y = a * x + y over rows whose width is the variant's own."""
    rows, width = T.dynamic("rows"), 32 + 8 * variant

    @T.prim_func
    def main(x: T.Tensor((rows, width), "float32"), y: T.Tensor((rows, width), "float32"), a: T.float32):
        with T.Kernel(rows, threads=1) as row:
            for i in T.serial(width):
                y[row, i] = a * x[row, i] + y[row, i]

    return main


def cuda(variant: int):
    """A pipelined half-precision GEMM."""
    m, n, k = T.dynamic("m"), 256 * (variant + 1), 1024

    @T.prim_func
    def main(a: T.Tensor((m, k), "float16"), b: T.Tensor((k, n), "float16"), c: T.Tensor((m, n), "float16")):
        with T.Kernel(T.ceildiv(n, 128), T.ceildiv(m, 128), threads=128) as (across, down):
            a_tile = T.alloc_shared((128, 64), "float16")
            b_tile = T.alloc_shared((64, 128), "float16")
            c_tile = T.alloc_fragment((128, 128), "float32")
            T.clear(c_tile)
            for step in T.Pipelined(k // 64, num_stages=3):
                T.copy(a[down * 128, step * 64], a_tile)
                T.copy(b[step * 64, across * 128], b_tile)
                T.gemm(a_tile, b_tile, c_tile)
            T.copy(c_tile, c[down * 128, across * 128])

    return main


def softmax(variant: int):
    rows, width = T.dynamic("rows"), 512 * (variant + 1)

    @T.prim_func
    def main(x: T.Tensor((rows, width), "float16"), y: T.Tensor((rows, width), "float16")):
        with T.Kernel(T.ceildiv(rows, 2), threads=64) as block:
            tile = T.alloc_fragment((2, width), "float32")
            most = T.alloc_fragment((2,), "float32")
            total = T.alloc_fragment((2,), "float32")
            T.copy(x[block * 2, 0], tile)
            T.reduce_max(tile, most, dim=1)
            for row, i in T.Parallel(2, width):
                tile[row, i] = T.exp(tile[row, i] - most[row])
            T.reduce_sum(tile, total, dim=1)
            for row, i in T.Parallel(2, width):
                tile[row, i] /= total[row]
            T.copy(tile, y[block * 2, 0])

    return main


def elementwise(variant: int):
    rows, width = T.dynamic("rows"), 1024 * (variant + 1)

    @T.prim_func
    def main(x: T.Tensor((rows, width), "float16"), y: T.Tensor((rows, width), "float16"), a: T.float32):
        with T.Kernel(width // 1024, rows, threads=128) as (across, row):
            for i in T.Parallel(1024):
                y[row, across * 1024 + i] = a * x[row, across * 1024 + i] + y[row, across * 1024 + i]

    return main


def mixed(variant: int):
    """A library of different kernels: GEMMs, softmaxes and elementwise ones in turn."""
    return (cuda, softmax, elementwise)[variant % 3](variant // 3)
