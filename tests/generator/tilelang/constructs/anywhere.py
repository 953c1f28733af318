"""A kernel for each thing that TileLang's host code does on any target, and the arguments to call it with."""

import functools

import tilelang
import tilelang.language as T
import torch

ROWS = T.dynamic("rows")


def matrix():
    return T.Tensor((ROWS, 8), "float32")


def grid(blocks):
    target = tilelang.tvm.target.Target.current()
    has_to_say_so = tilelang.__version__.startswith("0.1.9") and target is not None and target.kind.name == "c"
    return T.Kernel(blocks, is_cpu=True) if has_to_say_so else T.Kernel(blocks, threads=1)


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


def more_names():
    """Macros, pairs that one of our own rules could confuse, and names that the launcher has too."""

    @T.prim_func
    def call(x: matrix(), x_handle: matrix(), this: matrix(), v_this: matrix(), init: T.int32, EINVAL: T.int32):
        with grid(ROWS) as kernel:
            x[kernel, 0] = x_handle[kernel, 0] * init + this[kernel, 1] * EINVAL - v_this[kernel, 2]

    return call


def more_names_for_the_jit():
    @T.prim_func
    def main(a: matrix(), b: matrix(), c: matrix(), d: matrix(), e: T.int32, f: T.int32):
        with grid(ROWS) as row:
            a[row, 0] = b[row, 0] * e + c[row, 1] * f - d[row, 2]

    return main


def workspace():
    @T.prim_func
    def main(x: T.Tensor((256,), "float32"), y: T.Tensor((256,), "float32")):
        doubled = T.alloc_global((256,), "float32")
        with grid(256) as i:
            doubled[i] = x[i] * 2.0
        with grid(256) as i:
            y[i] = doubled[255 - i]

    return main


def zero_rows():
    @T.prim_func
    def main(x: matrix(), count: T.Tensor((1,), "int32")):
        with grid(1):
            count[0] = ROWS + 7
        with grid(ROWS) as row:
            x[row, 0] = 1.0

    return main


def pair(dtype):
    return T.Tensor((2,), dtype)


def tensor_dtypes():
    """With `dtypes`, all that the JIT for the CPU takes."""

    @T.prim_func
    def main(
        a: pair("int8"),
        b: pair("uint8"),
        c: pair("uint16"),
        d: pair("int64"),
        e: pair("uint64"),
        f: pair("float16"),
    ):
        with grid(1):
            a[0], b[0], c[0], d[0], e[0], f[0] = a[1], b[1], c[1], d[1], e[1], f[1]

    return main


def scalar_dtypes():
    @T.prim_func
    def main(out: T.Tensor((4,), "float64"), a: T.int8, b: T.int16, c: T.uint64, d: T.float64):
        with grid(1):
            out[0] = a
            out[1] = b
            out[2] = c
            out[3] = d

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


def launches_twice():
    kernel = tilelang.compile(_scale(2.0))
    kernel()
    return kernel()


def rows(count):
    return torch.rand(count, 8)


def noise(name):
    """Two elements, none of them a NaN."""
    dtype = getattr(torch, name)
    return torch.arange(17, 17 + 2 * dtype.itemsize, dtype=torch.uint8).view(dtype)


OUTPUTS = {"first_is_output": [0]}
CALLS = {
    "branch": [(rows(3), 0), (rows(3), 1)],
    "loop": [(rows(3), 2), (rows(3), -1)],
    "computed_grid": [(rows(5), 0), (rows(5), 100)],
    "assumes": [(rows(4),), (rows(3),)],
    "names": [(rows(2), rows(2), rows(2), 0.5, 3)],
    "dtypes": [(torch.arange(4) > 1, torch.arange(4).short(), torch.zeros(4).double(), 1 << 40, True)],
    "first_is_output": [(rows(3),), (rows(1),), (rows(3),), (rows(0),)],
    "more_names": [(rows(2), rows(2), rows(2), rows(2), 5, 3)],
    "workspace": [(torch.rand(256), torch.zeros(256))],
    "zero_rows": [(rows(count), torch.zeros(1, dtype=torch.int32)) for count in (2, 0)],
    "tensor_dtypes": [[noise(name) for name in "int8 uint8 uint16 int64 uint64 float16".split()]],
    "scalar_dtypes": [(torch.zeros(4).double(), -100, -30000, 1 << 50, 0.1)],
}
