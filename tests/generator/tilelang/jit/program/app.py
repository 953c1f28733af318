"""Checks every kernel of library.py against torch.

Its arguments name the checks to run, of which the default is all.
"""

import multiprocessing
import os
import sys

import library
import tilelang
import tilelang.language as T
import torch

X = torch.arange(16.0)


def typed(n=8):
    kernel = library.typed(n, library.Config((5, 6), torch.int8, library.Mode.SUBTRACT), T.float32)
    x = torch.arange(2.0 * n)
    assert torch.equal(kernel(x, None), x * -10 + library.OFFSET + int(os.environ.get("MORE", 0)))
    return kernel


def eager():
    for rows in (2, 4):
        scaled, total = library.eager(x := X[: 4 * rows].view(rows, 4), 0.5, shift=1)
        assert type(scaled) is type(total) is torch.Tensor
        assert torch.equal(scaled, x * 0.5 + 1) and torch.equal(total, x.sum(1))


def routes():
    counting = library.counting.compile(3)
    # With no tensor, the JIT of 0.1.12 allocates on a GPU whatever the target is.
    assert (type(counting) is tilelang.JITKernel and tilelang.__version__ == "0.1.12") or counting().tolist() == [
        0,
        1,
        2,
    ]
    (kernel,) = library.warmed.par_compile([{"n": 16}])
    assert torch.equal(kernel(X), X + 2)
    assert torch.equal(library.nested(16)()(X), X + 3)
    assert torch.equal(library.proxied(16)(X), X + 4)
    assert torch.equal(tilelang.compile(library.adding(16, 6), out_idx=-1, **library.CPU)(X), X + 6)
    assert torch.equal(tilelang.JITKernel(library.adding(16, 9), [1], **library.CPU)(X), X + 9)
    assert library.mapper(16, lambda value: value * value)(x := X.clone()) == [] and torch.equal(x, X * X)


def tuned():
    def time_by_result(self, jit_kernel, *_, **__):
        return (1.0 if torch.equal(jit_kernel(X), X + 5) else 2.0), None

    # TileLang's own timing needs a GPU.
    sys.modules["tilelang.autotuner.tuner"].AutoTuner._benchmark_target = time_by_result
    kernel = library.tuned(16)
    assert torch.equal(kernel(X), X + 5) and kernel.config["tile"] == 8


def in_a_child(amount):
    assert torch.equal(tilelang.compile(library.adding(16, amount), out_idx=[1], **library.CPU)(X), X + amount)


def children():
    for amount, method in enumerate(["fork", "spawn"], 7):
        (child := multiprocessing.get_context(method).Process(target=in_a_child, args=[amount])).start()
        child.join()
        assert child.exitcode == 0


def header(amount=7):
    assert library.with_header(2)(X[:2]).tolist() == [amount, amount + 1]


def of_the_program():
    @T.prim_func
    def main(x: T.Tensor((16,), "float32")):
        with T.Kernel(16, threads=1) as i:
            x[i] = 9

    tilelang.compile(main, **library.CPU)(x := X.clone())
    assert x.tolist() == [9] * 16


if __name__ == "__main__":
    for check in sys.argv[1:] or [
        "typed()",
        "eager()",
        "routes()",
        "tuned()",
        "children()",
        "header()",
        "of_the_program()",
    ]:
        exec(check)
