"""The Triton kernels that every contender builds. Run as a program, it is the bare pool of `triton.compile`."""

import multiprocessing
import os

import triton
import triton.language as tl

VARIANTS = 32


@triton.jit
def gemm(a, b, c, m, N: tl.constexpr):
    rows, columns = tl.program_id(0) * 128 + tl.arange(0, 128), tl.program_id(1) * 128 + tl.arange(0, 128)
    inner, result = tl.arange(0, 64), tl.zeros([128, 128], tl.float32)
    a, b = a + (rows % m)[:, None] * 1024 + inner[None, :], b + inner[:, None] * N + columns[None, :]
    for _ in range(1024 // 64):
        result = tl.dot(tl.load(a), tl.load(b), result)
        a, b = a + 64, b + 64 * N
    tl.store(c + rows[:, None] * N + columns[None, :], result.to(tl.float16), rows[:, None] < m)


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


def compile_gemm(variant):
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp16", "m": "i32", "N": "constexpr"}
    aligned = {(place,): [["tt.divisibility", 16]] for place in range(4)}
    source = triton.compiler.ASTSource(gemm, signature, {"N": 256 * (variant + 1)}, aligned)
    triton.compile(source, triton.backends.compiler.GPUTarget("cuda", 90, 32))


if __name__ == "__main__":
    triton.runtime.cache.triton_key()  # Each worker would otherwise take this digest of Triton's files again.
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        pool.map(compile_gemm, range(VARIANTS), chunksize=1)
