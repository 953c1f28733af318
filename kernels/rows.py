"""Kernels over a matrix whose size is known at run time. `on_gpu` chooses a schedule that uses shared memory."""

import tilelang.language as T


def transpose(on_gpu: bool, tile: int = 32):
    rows, cols = T.dynamic("rows"), T.dynamic("cols")
    tile_loop = T.Parallel if on_gpu else T.grid

    @T.prim_func
    def transposed(x: T.Tensor((rows, cols), "float32"), out: T.Tensor((cols, rows), "float32")):
        with T.Kernel(T.ceildiv(cols, tile), T.ceildiv(rows, tile), threads=256) as (across, down):
            # The extra column keeps a warp's reads in different banks.
            staged = (T.alloc_shared if on_gpu else T.alloc_local)((tile, tile + 1), "float32")
            for i, j in tile_loop(tile, tile):
                if down * tile + i < rows and across * tile + j < cols:
                    staged[i, j] = x[down * tile + i, across * tile + j]
            for j, i in tile_loop(tile, tile):
                if down * tile + i < rows and across * tile + j < cols:
                    out[across * tile + j, down * tile + i] = staged[i, j]

    return transposed


def row_sum(on_gpu: bool, lanes: int = 256):
    rows, cols = T.dynamic("rows"), T.dynamic("cols")
    lane_loop = T.Parallel if on_gpu else T.serial

    @T.prim_func
    def summed(x: T.Tensor((rows, cols), "float32"), out: T.Tensor((rows,), "float32")):
        with T.Kernel(rows, threads=lanes) as row:
            partial = (T.alloc_fragment if on_gpu else T.alloc_local)((lanes,), "float32")
            total = (T.alloc_fragment if on_gpu else T.alloc_local)((1,), "float32")
            T.clear(partial)
            for chunk in T.serial(T.ceildiv(cols, lanes)):
                for lane in lane_loop(lanes):
                    if chunk * lanes + lane < cols:
                        partial[lane] += x[row, chunk * lanes + lane]
            if on_gpu:
                T.reduce_sum(partial, total, dim=0)
            else:
                total[0] = 0
                for lane in T.serial(lanes):
                    total[0] += partial[lane]
            out[row] = total[0]

    return summed
