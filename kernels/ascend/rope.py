"""Rotary position embedding, in place, for A2 and A3. Needs tilelang-ascend."""

import tilelang.language as T

VECTOR_CORES = 2  # for each block


def rope_in_place(head_dim: int, rope_dim: int, dtype: str = "float16", blocks: int = 24):
    rows = T.symbolic("rows")
    start, workers = head_dim - rope_dim, blocks * VECTOR_CORES

    @T.prim_func
    def rope(
        x: T.Tensor((rows, head_dim), dtype),
        sin: T.Tensor((rows, rope_dim), dtype),
        cos: T.Tensor((rows, rope_dim), dtype),
    ):
        with T.Kernel(blocks, is_npu=True) as (block, core):
            worker = block * VECTOR_CORES + core
            stored_x = T.alloc_ub((1, rope_dim), dtype)
            stored_sin = T.alloc_ub((1, rope_dim), dtype)
            stored_cos = T.alloc_ub((1, rope_dim), dtype)
            values = T.alloc_ub((1, rope_dim), "float")
            rotated = T.alloc_ub((1, rope_dim), "float")
            sines = T.alloc_ub((1, rope_dim), "float")
            cosines = T.alloc_ub((1, rope_dim), "float")
            with T.Scope("V"):
                for turn in T.serial((rows + workers - 1 - worker) // workers):
                    row = turn * workers + worker
                    T.copy(x[row, start], stored_x)
                    T.copy(sin[row, 0], stored_sin)
                    T.copy(cos[row, 0], stored_cos)
                    T.tile.cast(values, stored_x, "CAST_NONE", rope_dim)
                    T.tile.cast(sines, stored_sin, "CAST_NONE", rope_dim)
                    T.tile.cast(cosines, stored_cos, "CAST_NONE", rope_dim)
                    for pair in T.serial(rope_dim // 2):
                        rotated[0, 2 * pair] = -values[0, 2 * pair + 1]
                        rotated[0, 2 * pair + 1] = values[0, 2 * pair]
                    T.tile.mul(values, values, cosines)
                    T.tile.mul(rotated, rotated, sines)
                    T.tile.add(values, values, rotated)
                    T.tile.cast(stored_x, values, "CAST_RINT", rope_dim)
                    T.copy(stored_x, x[row, start])

    return rope
