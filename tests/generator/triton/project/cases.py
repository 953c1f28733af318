"""Launches as an author writes them for the JIT."""

from typing import NamedTuple

import torch


class Case(NamedTuple):
    kernel: str
    grid: tuple
    arguments: dict  # The JIT gets these.
    params: dict | None = None  # These choose our variant.
    sizes: dict | None = None  # Only our entry takes these.
    target: str = "gpu"


def cases(device):
    import triton.language as tl
    from triton.tools.tensor_descriptor import TensorDescriptor

    def random(*shape, dtype=torch.float32):
        return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape))).to(device, dtype)

    for dtype, n, offset in [("fp16", 1, 0), ("fp16", 1000, 0), ("fp32", 1024, 0), ("fp32", 1024, 1), ("fp32", 7, 3)]:
        x, y, out = (
            random(n + each, dtype={"fp16": torch.half}.get(dtype, torch.float))[each:] for each in (0, offset, 0)
        )
        given = {"x": x, "y": y, "out": out, "n": n, "BLOCK": 256, "num_warps": 2}
        yield Case("add", (-(-n // 256),), given, {"dtype": dtype})
    for width, has_bias in [(128, True), (128, False), (80, True), (80, False)]:
        given = {"x": random(3, width), "bias": random(width) if has_bias else None, "width": width, "seed": 16}
        yield Case("affine", (3, 2), given | {"scale": 0.1, "BLOCK": 64}, sizes={"rows": 3})
    for n, block in [(3, 16), (65, 128)]:
        given = {"x": random(n, dtype=torch.float8_e5m2), "out": random(1), "n": n, "KIND": tl.float32}
        yield Case("total", (1,), given, {"BLOCK": block})
    numbers = {
        "flag": True,
        "wide": -(2**40) + 1,
        "huge": 2**63 + 5,
        "small": -3,
        "real": 0.1,
        "half": 0.1,
        "brain": 0.1,
    }
    given = {"out": random(1, dtype=torch.float64), "unused": random(1, dtype=torch.int8), "eps": 0.25}
    yield Case("scalars", (1,), given | numbers)
    a, b, c = (random(*shape, dtype=torch.half) for shape in [(256, 192), (128, 192), (256, 128)])
    given = {"a": a, "b": b.T, "c": c, "M": 256, "N": 128, "K": 192, "b_row": 1, "b_column": 192}
    yield Case("matmul", (2, 1), given)
    for target in ("gpu", "old") if device == "cpu" else ("gpu",):
        source, out = (TensorDescriptor.from_tensor(each, [1, 1]) for each in (random(40, 96)[:, :64], random(40, 64)))
        sizes = {"rows": 40, "width": 64, "step": 96}
        yield Case("described", (3, 2), {"source": source, "out": out}, sizes=sizes, target=target)
    yield Case("with_scratch", (3,), {"x": random(48, 32), "rows": 48, "width": 32})
    yield Case("overlapping", (4,), {"x": random(4096), "launch_pdl": True, "num_ctas": 2}, sizes={"blocks": 4})


def launch_with_the_jit(case):
    """The build has the autotuner's first config, so the JIT gets only that one."""
    import kernels

    kernel = getattr(kernels, case.kernel)
    if hasattr(kernel, "configs"):
        kernel.configs = kernel.configs[:1]
    return kernel[case.grid](**case.arguments)


def check_matmul():
    from orchestrator import Out

    a, b = torch.randn(256, 128).half(), torch.randn(256, 128).half().T
    yield a, b, Out((a.float() @ b.float()).half(), rtol=0.01, atol=0.1)
