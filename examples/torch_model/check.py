import torch

from orchestrator import Out


def linear(variant, n, k, relu):
    """Each candidate must pass every case, and is timed on the largest."""
    for rows in (1, 67, 256 if variant.device == "cpu" else 8192):
        x, weight = torch.randn(rows, k).to(variant.dtype(0)), (torch.randn(k, n) / k**0.5).to(variant.dtype(0))
        y = x.float() @ weight.float()
        yield x, weight, Out(y.relu() if relu else y)
