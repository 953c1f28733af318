"""Each kernel needs another part of the launcher."""

import triton
import triton.language as tl
from helpers import doubled


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, doubled(tl.load(x + at, at < n)) + tl.load(y + at, at < n), at < n)


@triton.heuristics({"HAS_BIAS": lambda given: given["bias"] is not None})
@triton.heuristics({"EVEN": lambda given: given["width"] % given["BLOCK"] == 0})
@triton.jit(do_not_specialize=["seed"])
def affine(
    x, bias, width, seed, scale=0.5, BLOCK: tl.constexpr = 64, HAS_BIAS: tl.constexpr = 0, EVEN: tl.constexpr = 0
):
    at = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = None if EVEN else at < width
    value = tl.load(x + tl.program_id(0) * width + at, inside) * scale + seed
    if HAS_BIAS:
        value += tl.load(bias + at, inside)
    tl.store(x + tl.program_id(0) * width + at, value, inside)


@triton.heuristics({"BLOCK": lambda given: max(16, triton.next_power_of_2(given["n"]))})
@triton.jit
def total(x, out, n, BLOCK: tl.constexpr, KIND: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(out, tl.sum(tl.load(x + at, at < n, 0.0).to(KIND)))


@triton.jit
def scalars(
    out, unused, flag, wide, huge, small: tl.int16, real: tl.float64, half: tl.float16, brain: tl.bfloat16, eps
):
    tl.store(out, tl.where(flag, wide, 1).to(tl.float64) + huge.to(tl.float64) + small + real + half + brain + eps)


def _only_whole_tiles(configs, named, **keywords):
    return [each for each in configs if each.kwargs["BM"] <= (named | keywords)["M"]]


CONFIGS = [triton.Config({"BM": 128, "BN": 128}, num_warps=8, num_stages=4), triton.Config({"BM": 64, "BN": 64})]


@triton.autotune(CONFIGS, key=["M"], prune_configs_by={"early_config_prune": _only_whole_tiles})
@triton.jit
def matmul(a, b, c, M, N, K, b_row, b_column, BM: tl.constexpr, BN: tl.constexpr):
    rows, columns = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    inner, result = tl.arange(0, 64), tl.zeros([BM, BN], tl.float32)
    a, b = a + rows[:, None] * K + inner[None, :], b + inner[:, None] * b_row + columns[None, :] * b_column
    for _ in range(0, K, 64):
        result = tl.dot(tl.load(a), tl.load(b), result)
        a, b = a + 64, b + 64 * b_row
    tl.store(c + rows[:, None] * N + columns[None, :], result.to(tl.float16))


def _set_blocks(given):
    given["source"].block_shape = given["out"].block_shape = [given["ROWS"], 32]


@triton.autotune([triton.Config({"ROWS": 16}, pre_hook=_set_blocks)], key=[])
@triton.jit
def described(source, out, ROWS: tl.constexpr):
    place = [tl.program_id(0) * ROWS, tl.program_id(1) * 32]
    out.store(place, source.load(place) + 1)


@triton.jit
def with_scratch(x, rows, width):
    tile = tl.make_tensor_descriptor(x, [rows, width], [width, 1], [16, 32])
    tile.store([tl.program_id(0) * 16, 0], tile.load([tl.program_id(0) * 16, 0]) * 3)


@triton.jit
def overlapping(x):
    tl.extra.cuda.gdc_wait()
    at = x + tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(at, tl.load(at) + 1)
