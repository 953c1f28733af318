"""Two kernels chained by programmatic dependent launch: the second starts while the first is still running.

Launch `scale` and then `shift` on one stream. They need sm_90 or later.
"""

import tilelang.language as T

BLOCK = 1024


def scale(pdl: bool = True):
    n = T.dynamic("n")

    @T.prim_func
    def scaled(x: T.Tensor((n,), "float32"), out: T.Tensor((n,), "float32"), factor: T.float32):
        with T.Kernel(T.ceildiv(n, BLOCK), threads=256) as tile:
            if pdl:
                T.pdl_trigger()
            for i in T.Parallel(BLOCK):
                if tile * BLOCK + i < n:
                    out[tile * BLOCK + i] = x[tile * BLOCK + i] * factor

    return scaled


def shift(pdl: bool = True):
    n = T.dynamic("n")

    @T.prim_func
    def shifted(x: T.Tensor((n,), "float32"), out: T.Tensor((n,), "float32"), offset: T.float32):
        with T.Kernel(T.ceildiv(n, BLOCK), threads=256) as tile:
            if pdl:
                T.pdl_sync()  # until the kernel before has finished, and its writes are visible
            for i in T.Parallel(BLOCK):
                if tile * BLOCK + i < n:
                    out[tile * BLOCK + i] = x[tile * BLOCK + i] + offset

    return shifted
