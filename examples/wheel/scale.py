import tilelang.language as T


def scale(factor: float):
    n = T.dynamic("n")

    @T.prim_func
    def kernel(x: T.Tensor((n,), "float32")):
        with T.Kernel(n, threads=1) as i:
            x[i] = x[i] * factor

    return kernel
