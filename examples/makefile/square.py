import tilelang.language as T


def square(length: int):
    @T.prim_func
    def kernel(x: T.Tensor((length,), "float32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(length):
                x[i] = x[i] * x[i]

    return kernel
