"""A kernel for each thing that TileLang's host code does on any target, and the arguments to call it with."""

import functools

import tilelang.language as T
import torch

ROWS = T.dynamic("rows")


def matrix():
    return T.Tensor((ROWS, 8), "float32")


def grid(blocks):
    return T.Kernel(blocks, threads=1)


def branch():
    @T.prim_func
    def main(x: matrix(), mode: T.int32):
        if mode == 0:
            with grid(ROWS) as row:
                x[row, 0] += 1.0
        else:
            with grid(ROWS) as row:
                x[row, 1] *= 3.0

    return main


def loop():
    @T.prim_func
    def main(x: matrix(), times: T.int32):
        for step in T.serial(times * 2 + 1):
            with grid(ROWS) as row:
                x[row, 0] = x[row, 0] * 2.0 + step

    return main


def computed_grid():
    @T.prim_func
    def main(x: matrix(), shift: T.int32):
        with grid(T.min((shift - 7) // 4 + 3, ROWS)) as row:
            x[row, 2] = -1.0

    return main


def assumes():
    @T.prim_func
    def main(x: matrix()):
        T.assume(ROWS % 2 == 0)
        with grid(ROWS // 2) as pair:
            x[pair * 2, 0] = x[pair * 2 + 1, 0]

    return main


def names():
    @T.prim_func
    def delete(do: matrix(), stream: matrix(), new: matrix(), error_buf: T.float32, größe: T.int32):
        with grid(ROWS) as row:
            new[row, 0] = do[row, 0] + stream[row, 1] * error_buf + größe

    return delete


def names_for_the_jit():
    """The JIT itself cannot compile a tensor called `new`."""

    @T.prim_func
    def main(a: matrix(), b: matrix(), c: matrix(), scale: T.float32, shift: T.int32):
        with grid(ROWS) as row:
            c[row, 0] = a[row, 0] + b[row, 1] * scale + shift

    return main


def dtypes():
    @T.prim_func
    def main(
        a: T.Tensor((4,), "bool"), b: T.Tensor((4,), "int16"), c: T.Tensor((4,), "float64"), far: T.int64, on: T.bool
    ):
        with grid(4) as i:
            if on and a[i]:
                c[i] = T.cast(b[i] + far, "float64")

    return main


def _scale(factor):
    @T.prim_func
    def main(y: matrix(), x: matrix()):
        with grid(ROWS) as row:
            for i in T.serial(8):
                y[row, i] = x[row, i] * factor

    return main


first_is_output = functools.partial(functools.cache(_scale), factor=2.0)


def rows(count):
    return torch.rand(count, 8)


OUTPUTS = {"first_is_output": [0]}
CALLS = {
    "branch": [(rows(3), 0), (rows(3), 1)],
    "loop": [(rows(3), 2), (rows(3), -1)],
    "computed_grid": [(rows(5), 0), (rows(5), 100)],
    "assumes": [(rows(4),), (rows(3),)],
    "names": [(rows(2), rows(2), rows(2), 0.5, 3)],
    "dtypes": [(torch.arange(4) > 1, torch.arange(4).short(), torch.zeros(4).double(), 1 << 40, True)],
    "first_is_output": [(rows(3),), (rows(1),)],
}
