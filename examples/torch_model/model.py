"""A feed-forward block, compared with plain PyTorch. It runs on the wheel's operators, or with --jit on TileLang's."""

import sys

import torch

DEVICE, DTYPE = ("cuda", torch.float16) if torch.cuda.is_available() else ("cpu", torch.float32)


class FeedForward(torch.nn.Module):
    def __init__(self, linear, width=128, hidden=512):
        super().__init__()
        self.linear = linear
        self.up = torch.nn.Parameter(torch.randn(width, hidden) / width**0.5)
        self.down = torch.nn.Parameter(torch.randn(hidden, width) / hidden**0.5)

    def forward(self, x):
        return self.linear(self.linear(x, self.up, relu=True), self.down, relu=False)


def with_the_jit(x, weight, relu):
    from linear import linear

    k, n = weight.shape
    return linear(n, k, relu, on_gpu=x.is_cuda)(x, weight.detach())


if "--jit" in sys.argv:
    model = run = FeedForward(with_the_jit).to(DEVICE, DTYPE)
else:
    import demo

    model = FeedForward(demo.linear).to(DEVICE, DTYPE)
    run = torch.compile(model, fullgraph=True, dynamic=True)

with torch.no_grad():
    for tokens in (7, 100, 333):
        x = torch.randn(tokens, 128, device=DEVICE, dtype=DTYPE)
        tolerance = 1e-4 if DEVICE == "cpu" else 5e-3
        torch.testing.assert_close(run(x), (x @ model.up).relu() @ model.down, rtol=tolerance, atol=tolerance)
print(f"the reference's numbers on {DEVICE}, with torch {torch.__version__}")
