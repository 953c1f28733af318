import tilelang.language as T
from engine.family import Family, Field


class Scale(Family):
    """x /= sqrt(head_dim), as attention does to its scores"""

    FIELDS = (Field("width", "w"), Field("head_dim", "d"))
    SHAPES = ((64, 64), (16, 4))

    @staticmethod
    def for_cpu(width: int, head_dim: int):
        rows, factor = T.dynamic("rows"), head_dim**-0.5

        @T.prim_func
        def scale(x: T.Tensor((rows, width), "float32")):
            with T.Kernel(rows, threads=32) as row:
                for column in T.Parallel(width):
                    x[row, column] = x[row, column] * factor

        return scale

    @staticmethod
    def for_npu(width: int, head_dim: int):
        rows, factor, half = T.symbolic("rows"), head_dim**-0.5, width // 2

        @T.prim_func
        def scale(x: T.Tensor((rows, width), "float")):
            with T.Kernel(rows, is_npu=True) as (row, core):
                part = T.alloc_ub((half,), "float")
                T.copy(x[row, core * half], part)
                T.tile.mul(part, part, factor)
                T.copy(part, x[row, core * half])

        return scale
