import tilelang.language as T


def add_bias(width: int):
    rows = T.dynamic("rows")

    @T.prim_func
    def kernel(x: T.Tensor((rows, width), "float32"), bias: T.Tensor((width,), "float32")):
        with T.Kernel(rows, threads=32) as row:
            for column in T.Parallel(width):
                x[row, column] = x[row, column] + bias[column]

    return kernel
