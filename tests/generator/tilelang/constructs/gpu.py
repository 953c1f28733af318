"""A kernel for each thing that TileLang's host code does only for CUDA, and the arguments to call it with."""

import functools

import tilelang
import tilelang.language as T
import torch
from anywhere import noise, pair

ROWS = T.dynamic("rows")
ClusterKernel = getattr(T, "ClusterKernel", T.Kernel)  # one function does both in 0.1.9


def line():
    return T.Tensor((256,), "float32")


def sized_workspace():
    @T.prim_func
    def main(x: T.Tensor((ROWS,), "float32"), y: T.Tensor((ROWS,), "float32")):
        doubled = T.alloc_global((ROWS,), "float32")
        with T.Kernel(ROWS, threads=1) as i:
            doubled[i] = x[i] * 2.0
        with T.Kernel(ROWS, threads=1) as i:
            y[i] = doubled[ROWS - 1 - i]

    return main


def gpu_dtypes():
    """Those that only the JIT for a GPU takes. The last two tensors have two elements in each byte."""

    @T.prim_func
    def main(
        out: T.Tensor((7,), "float32"),
        a: pair("uint32"),
        b: pair("bfloat16"),
        c: pair("float8_e4m3fn"),
        d: pair("float8_e5m2"),
        e: pair("float8_e8m0fnu"),
        f: T.Tensor((4,), "float4_e2m1fn"),
        g: T.Tensor((2,), "float4_e2m1fnx2"),
        h: T.uint32,
    ):
        with T.Kernel(1, threads=1):
            out[0] = a[1]
            out[1] = b[1]
            out[2] = c[1]
            out[3] = d[1]
            out[4] = e[1]
            out[5] = f[3]
            out[6] = h
            g[0] = g[1]

    return main


@tilelang.autotune(configs=[{"stages": 4}])
@tilelang.jit(out_idx=[-1])
def tensor_maps(stages=4):
    @T.prim_func
    def main(
        a: T.Tensor((ROWS, 256), "float16"), b: T.Tensor((256, 128), "float16"), c: T.Tensor((ROWS, 128), "float32")
    ):
        with T.Kernel(T.ceildiv(ROWS, 128), threads=128) as tile:
            left, right = T.alloc_shared((128, 64), "float16"), T.alloc_shared((64, 128), "float16")
            total = T.alloc_fragment((128, 128), "float32")
            T.clear(total)
            for k in T.Pipelined(4, num_stages=stages):
                T.copy(a[tile * 128, k * 64], left)
                T.copy(b[k * 64, 0], right)
                T.gemm(left, right, total)
            T.copy(total, c[tile * 128, 0])

    return main


def composite_size():
    """The JIT for the CPU cannot compile this."""

    @T.prim_func
    def main(offsets: T.Tensor((ROWS + 1,), "int32"), total: T.Tensor((1,), "int32")):
        with T.Kernel(1, threads=1):
            total[0] = offsets[ROWS] + ROWS

    return main


def cluster():
    @T.prim_func
    def main(rank: T.Tensor((4,), "int32")):
        with ClusterKernel(4, threads=32, cluster_dims=2) as block:
            rank[block] = T.block_rank_in_cluster()

    return main


def cooperative():
    @T.prim_func
    def main(x: line(), y: line()):
        with T.Kernel(2, threads=128) as block:
            for i in T.Parallel(128):
                x[block * 128 + i] += 1.0
            T.sync_grid()
            for i in T.Parallel(128):
                y[block * 128 + i] = x[255 - block * 128 - i]

    return main


def dependent_launch_and_l2_hint():
    @T.prim_func
    def main(x: line(), y: line()):
        with T.Kernel(1, threads=256):
            T.annotate_l2_hit_ratio({x: 0.9})
            for i in T.Parallel(256):
                x[i] += 1.0
            T.pdl_trigger()
        with T.Kernel(1, threads=256):
            T.pdl_sync()
            for i in T.Parallel(256):
                y[i] = x[255 - i]

    return main


@tilelang.jit(pass_configs={"tl.enable_fast_math": True}, compile_flags=["-O3 -DUNUSED=1"])
def eager(x, dtype=T.float8_e4m3fn):
    width = T.const("width")
    x: T.Tensor((ROWS, width), "float32")
    y, z = T.empty((ROWS, width), dtype), T.empty((ROWS, width), "float32")
    with T.Kernel(ROWS, threads=128) as row:
        for i in T.Parallel(width):
            y[row, i] = x[row, i]
            z[row, i] = T.sin(x[row, i] * 1000.0) / x[row, i]
    return z, y


tensor_maps_for_the_jit = functools.partial(tensor_maps, stages=4)  # its tuner cannot time a size known at run time
DTYPES = "uint32 bfloat16 float8_e4m3fn float8_e5m2 float8_e8m0fnu float4_e2m1fn_x2 float4_e2m1fn_x2".split()
ARGUMENTS = {"eager": {"width": 128}}
CALLS = {
    "sized_workspace": [(torch.rand(count), torch.zeros(count)) for count in (300, 7)],
    "gpu_dtypes": [(torch.zeros(7), *map(noise, DTYPES), 3_000_000_000)],
    "tensor_maps": [(torch.rand(rows, 256).half(), torch.rand(256, 128).half()) for rows in (300, 128)],
    "composite_size": [(torch.arange(6, dtype=torch.int32), torch.zeros(1, dtype=torch.int32))],
    "cluster": [(torch.zeros(4, dtype=torch.int32),)],
    "cooperative": [(torch.rand(256), torch.zeros(256))],
    "dependent_launch_and_l2_hint": [(torch.rand(256), torch.zeros(256))],
    "eager": [(torch.rand(3, 128),)],
}
