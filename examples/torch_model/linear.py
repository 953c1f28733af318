import tilelang
import tilelang.language as T
import torch

FOR_THE_CPU = {"target": "c", "target_host": "c", "execution_backend": "cython"}


@tilelang.jit(out_idx=[-1], **({} if torch.cuda.is_available() else FOR_THE_CPU))
def linear(n: int, k: int, relu: bool, on_gpu: bool, tile_n: int = 32, stages: int = 2):
    """x @ weight, for any number of rows."""
    m, tile_m, tile_k = T.dynamic("m"), 64 if on_gpu else 8, 32
    dtype = "float16" if on_gpu else "float32"
    operand, accumulator = (T.alloc_shared, T.alloc_fragment) if on_gpu else (T.alloc_local, T.alloc_local)
    each = T.Parallel if on_gpu else T.grid

    @T.prim_func
    def layer(x: T.Tensor((m, k), dtype), weight: T.Tensor((k, n), dtype), y: T.Tensor((m, n), dtype)):
        with T.Kernel(T.ceildiv(n, tile_n), T.ceildiv(m, tile_m), threads=128) as (across, down):
            x_tile = operand((tile_m, tile_k), dtype)
            weight_tile = operand((tile_k, tile_n), dtype)
            y_tile = accumulator((tile_m, tile_n), "float32")
            T.clear(y_tile)
            for step in T.Pipelined(T.ceildiv(k, tile_k), num_stages=stages if on_gpu else 0):
                T.copy(x[down * tile_m, step * tile_k], x_tile)
                T.copy(weight[step * tile_k, across * tile_n], weight_tile)
                T.gemm(x_tile, weight_tile, y_tile)
            if relu:
                for i, j in each(tile_m, tile_n):
                    y_tile[i, j] = T.max(y_tile[i, j], 0)
            T.copy(y_tile, y[down * tile_m, across * tile_n])

    return layer
