"""A vector add and a matrix product for A2 and A3. Needs tilelang-ascend."""

import tilelang.language as T


def vector_add(block: int = 256):
    n = T.symbolic("n")
    half = block // 2  # a block has two vector cores

    @T.prim_func
    def add(a: T.Tensor((n,), "float"), b: T.Tensor((n,), "float"), out: T.Tensor((n,), "float")):
        with T.Kernel(T.ceildiv(n, block), is_npu=True) as (tile, core):
            left = T.alloc_ub((half,), "float")
            right = T.alloc_ub((half,), "float")
            total = T.alloc_ub((half,), "float")
            T.copy(a[tile * block + core * half], left)
            T.copy(b[tile * block + core * half], right)
            T.tile.add(total, left, right)
            T.copy(total, out[tile * block + core * half])

    return add


def matmul(m: int, n: int, k: int, tile: int = 64):
    """float16 operands and a float32 result. Each size is a multiple of the tile."""
    across = n // tile

    @T.prim_func
    def product(a: T.Tensor((m, k), "float16"), b: T.Tensor((k, n), "float16"), c: T.Tensor((m, n), "float")):
        with T.Kernel((m // tile) * across, is_npu=True) as (block, _):
            row = block // across * tile
            col = block % across * tile
            a_tile = T.alloc_L1((tile, tile), "float16")
            b_tile = T.alloc_L1((tile, tile), "float16")
            c_tile = T.alloc_L0C((tile, tile), "float")
            for step in T.serial(k // tile):
                T.copy(a[row, step * tile], a_tile)
                T.copy(b[step * tile, col], b_tile)
                T.gemm_v0(a_tile, b_tile, c_tile, init=(step == 0))
            T.copy(c_tile, c[row, col])

    return product
