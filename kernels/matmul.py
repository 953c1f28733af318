"""A tiled matrix product, c = a @ b, with the number of rows known at run time."""

import tilelang.language as T


def matmul(n: int, k: int, dtype: str, on_gpu: bool):
    m = T.dynamic("m")
    tile_m, tile_n, tile_k = (128, 128, 64) if on_gpu else (16, 32, 32)
    operand = T.alloc_shared if on_gpu else T.alloc_local
    accumulator = T.alloc_fragment if on_gpu else T.alloc_local

    @T.prim_func
    def product(a: T.Tensor((m, k), dtype), b: T.Tensor((k, n), dtype), c: T.Tensor((m, n), dtype)):
        with T.Kernel(T.ceildiv(n, tile_n), T.ceildiv(m, tile_m), threads=128) as (across, down):
            a_tile = operand((tile_m, tile_k), dtype)
            b_tile = operand((tile_k, tile_n), dtype)
            c_tile = accumulator((tile_m, tile_n), "float32")
            T.clear(c_tile)
            for step in T.Pipelined(T.ceildiv(k, tile_k), num_stages=3 if on_gpu else 0):
                T.copy(a[down * tile_m, step * tile_k], a_tile)
                T.copy(b[step * tile_k, across * tile_n], b_tile)
                T.gemm(a_tile, b_tile, c_tile)
            T.copy(c_tile, c[down * tile_m, across * tile_n])

    return product
