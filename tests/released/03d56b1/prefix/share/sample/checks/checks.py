import torch

from orchestrator import Out


def scale(width, factor):
    x = torch.randn(3, width)
    yield x, Out(torch.mul, x, factor)
