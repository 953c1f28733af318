import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[-1], target="c", execution_backend="cython")
def matmul(n: int, k: int, dtype: str = "float32"):
    m = T.dynamic("m")

    @T.prim_func
    def product(a: T.Tensor((m, k), dtype), b: T.Tensor((k, n), dtype), c: T.Tensor((m, n), dtype)):
        with T.Kernel(m) as i:
            for j in T.serial(n):
                c[i, j] = 0
                for step in T.serial(k):
                    c[i, j] += a[i, step] * b[step, j]

    return product


def shift(by: float, mode: str, most: int):
    """Nothing in its tensor shows these three."""
    rows, step = T.dynamic("rows"), T.dynamic("step")

    @T.prim_func
    def in_place(x: T.StridedTensor((rows, 4), (step, 1), "float32"), scale: T.float32):
        with T.Kernel(rows) as i:
            for j in T.serial(4):
                x[i, j] = x[i, j] * scale + (by if mode == "up" else -by) + most

    return in_place


@tilelang.jit(out_idx=[2, 1])
def split():
    n = T.dynamic("n")

    @T.prim_func
    def halves(x: T.Tensor((n * 2 + 1,), "int32"), even: T.Tensor((n + 1,), "int32"), odd: T.Tensor((n,), "int32")):
        with T.Kernel(n + 1) as i:
            even[i] = x[2 * i]
            if i < n:
                odd[i] = x[2 * i + 1]

    return halves


def count_from():
    n = T.dynamic("n")

    @T.prim_func
    def numbers(out: T.Tensor((n,), "int64"), start: T.int8):
        with T.Kernel(n) as i:
            out[i] = T.Cast("int64", start) + i

    return numbers
