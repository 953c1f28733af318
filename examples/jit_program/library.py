"""A library that uses TileLang's JIT, and knows nothing of orchestrate."""

import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[-1], target="c", target_host="c", execution_backend="cython")
def scale(width: int, factor: float):
    rows = T.dynamic("rows")

    @T.prim_func
    def main(x: T.Tensor((rows, width), "float32"), y: T.Tensor((rows, width), "float32")):
        with T.Kernel(rows, threads=1) as row:
            for i in T.serial(width):
                y[row, i] = x[row, i] * factor

    return main
