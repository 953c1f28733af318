"""The cases for `orchestrate verify`. Sizes are awkward on purpose: 1, and one more or less than a tile."""

import torch

from orchestrator import Case, InOut, Out


def sizes(variant, awkward, timed):
    """With --bench, one more case that is large enough to keep the device busy."""
    return [*awkward, timed] if variant.bench and variant.toolchain != "pto_sim" else awkward


def lengths(variant):
    return sizes(variant, [1, 255, 1024, 1025, 70_001], 1 << (20 if variant.device == "cpu" else 26))


def matrices(variant):
    side = 1024 if variant.device == "cpu" else 8192
    return sizes(variant, [(1, 1), (1, 257), (33, 1), (31, 65), (64, 256), (130, 1001)], (side, side))


def rotated(x, sin, cos):
    part = x[:, -sin.shape[1] :].float()
    swapped = torch.stack([-part[:, 1::2], part[:, 0::2]], dim=-1).flatten(1)
    x[:, -sin.shape[1] :] = part * cos + swapped * sin
    return x


def rope(variant):
    widths = [variant.shape(argument)[1] for argument in range(3)]
    for rows in sizes(variant, [1, 2, 7, 129], 4096 if variant.device == "cpu" else 131_072):
        x, sin, cos = (torch.randn(rows, width).to(variant.dtype(0)) for width in widths)
        yield InOut(x, rotated, x, sin, cos), sin, cos


def vector_add(variant):
    for n in lengths(variant):
        a, b = torch.randn(n), torch.randn(n)
        yield a, b, Out(torch.add, a, b)


def gated(gate, up, scale):
    return torch.nn.functional.silu(gate) * up * scale


def silu_mul(variant):
    for n in lengths(variant):
        gate, up = 4 * torch.randn(n), torch.randn(n)
        yield gate, up, Out(gated, gate, up, 0.75), 0.75


def transpose(variant):
    for shape in matrices(variant):
        x = torch.randn(shape)
        yield x, Out(lambda x: x.T.contiguous(), x, rtol=0, atol=0)


def row_sum(variant):
    for rows, cols in matrices(variant):
        x = torch.randn(rows, cols) / cols**0.5
        yield x, Out(torch.sum, x, 1)


def matmul(variant):
    (rows, k), (_, n), dtype = variant.shape(0), variant.shape(1), variant.dtype(0)
    any_rows = sizes(variant, [1, 15, 128, 129, 333], 1024 if variant.device == "cpu" else 8192)
    for m in [rows] if isinstance(rows, int) else any_rows:
        a, b = (torch.randn(m, k) / k**0.5).to(dtype), torch.randn(k, n).to(dtype)
        yield a, b, Out(torch.matmul, a.to(variant.dtype(2)), b.to(variant.dtype(2)))


def pto_add():
    x, y = torch.randn(16, 64), torch.randn(16, 64)
    yield x, y, Out(torch.add, x, y)


def pdl_scale(variant):
    for n in lengths(variant):
        x = torch.randn(n)
        yield x, Out(torch.mul, x, 3.0), 3.0


def pdl_shift(variant):
    """Alone, and then right behind `pdl_scale`, whose output it must wait for."""
    scale, shift = variant.load("pdl_scale"), variant.kernel

    def pair(x, scaled, out):
        scale(x, scaled, 3.0)
        shift(scaled, out, 0.5)

    for n in lengths(variant):
        x = torch.randn(n)
        yield x, Out(torch.add, x, 0.5), 0.5
    for n in [1, 1025, 1 << 24]:
        x = torch.randn(n)
        yield Case(x, Out(3 * x), Out(3 * x + 0.5), run=pair, name=f"the pair, {n} elements")
