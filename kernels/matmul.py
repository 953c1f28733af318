"""A tiled matrix product, c = a @ b, with the number of rows known at run time."""

import tilelang.language as T


def matmul(n: int, k: int, dtype: str, on_gpu: bool, tile=(128, 128, 64), threads=128, stages=3, panel=0):
    """The last four are for tuning on a GPU. With `panel`, blocks run in strips of that height, which share the L2."""
    m = T.dynamic("m")
    tile_m, tile_n, tile_k = tile if on_gpu else (16, 32, 32)
    operand = T.alloc_shared if on_gpu else T.alloc_local
    accumulator = T.alloc_fragment if on_gpu else T.alloc_local

    @T.prim_func
    def product(a: T.Tensor((m, k), dtype), b: T.Tensor((k, n), dtype), c: T.Tensor((m, n), dtype)):
        with T.Kernel(T.ceildiv(n, tile_n), T.ceildiv(m, tile_m), threads=threads) as (across, down):
            a_tile = operand((tile_m, tile_k), dtype)
            b_tile = operand((tile_k, tile_n), dtype)
            c_tile = accumulator((tile_m, tile_n), "float32")
            if panel:
                T.use_swizzle(panel)
            T.clear(c_tile)
            for step in T.Pipelined(T.ceildiv(k, tile_k), num_stages=stages if on_gpu else 0):
                T.copy(a[down * tile_m, step * tile_k], a_tile)
                T.copy(b[step * tile_k, across * tile_n], b_tile)
                T.gemm(a_tile, b_tile, c_tile, policy=T.GemmWarpPolicy.FullRow)
            if panel:  # through shared memory, from which whole rows are stored at once
                staged = T.alloc_shared((tile_m, tile_n), dtype)
                T.copy(c_tile, staged)
                T.copy(staged, c[down * tile_m, across * tile_n])
            else:
                T.copy(c_tile, c[down * tile_m, across * tile_n])

    return product
