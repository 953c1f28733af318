import tilelang.language as T


def square():
    n = T.dynamic("n")

    @T.prim_func
    def main(x: T.Tensor((n,), "float32")):
        with T.Kernel(T.ceildiv(n, 128), threads=128) as block:
            for i in T.Parallel(128):
                x[block * 128 + i] *= x[block * 128 + i]

    return main
