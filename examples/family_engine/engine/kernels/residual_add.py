import tilelang.language as T
from engine.family import Family, Field


class ResidualAdd(Family):
    """x += update"""

    FIELDS = (Field("width", "w"),)
    SHAPES = ((64,), (16,))

    @staticmethod
    def for_cpu(width: int):
        rows = T.dynamic("rows")

        @T.prim_func
        def add(x: T.Tensor((rows, width), "float32"), update: T.Tensor((rows, width), "float32")):
            with T.Kernel(rows, threads=32) as row:
                for column in T.Parallel(width):
                    x[row, column] = x[row, column] + update[row, column]

        return add

    @staticmethod
    def for_npu(width: int):
        rows = T.symbolic("rows")
        half = width // 2  # a block has two vector cores

        @T.prim_func
        def add(x: T.Tensor((rows, width), "float"), update: T.Tensor((rows, width), "float")):
            with T.Kernel(rows, is_npu=True) as (row, core):
                left = T.alloc_ub((half,), "float")
                right = T.alloc_ub((half,), "float")
                T.copy(x[row, core * half], left)
                T.copy(update[row, core * half], right)
                T.tile.add(left, left, right)
                T.copy(left, x[row, core * half])

        return add
