"""Rotary position embedding, in place, on the last `rope_dim` elements of each head.

A script: it writes the kernel's source to --output, after checking the kernel against PyTorch.
"""

import argparse
import os
from pathlib import Path

import tilelang
import tilelang.language as T
import torch

import orchestrator


def rope_in_place(head_dim: int, rope_dim: int):
    rows = T.dynamic("rows")
    start, pairs = head_dim - rope_dim, rope_dim // 2

    @T.prim_func
    def rope(
        x: T.Tensor((rows, head_dim), "float32"),
        sin: T.Tensor((rows, rope_dim), "float32"),
        cos: T.Tensor((rows, rope_dim), "float32"),
    ):
        with T.Kernel(rows, threads=32) as row:
            for pair in T.Parallel(pairs):
                even = x[row, start + 2 * pair]
                odd = x[row, start + 2 * pair + 1]
                x[row, start + 2 * pair] = even * cos[row, 2 * pair] - odd * sin[row, 2 * pair]
                x[row, start + 2 * pair + 1] = odd * cos[row, 2 * pair + 1] + even * sin[row, 2 * pair + 1]

    return rope


def reference(x: torch.Tensor, sin: torch.Tensor, cos: torch.Tensor) -> torch.Tensor:
    start = x.shape[1] - sin.shape[1]
    part = x[:, start:]
    rotated = torch.stack([-part[:, 1::2], part[:, 0::2]], dim=-1).flatten(1)
    return torch.cat([x[:, :start], part * cos + rotated * sin], dim=1)


def check_against_reference(head_dim: int, rope_dim: int) -> None:
    on_gpu = os.environ.get("ORCHESTRATOR_TOOLCHAIN") == "cuda" and torch.cuda.is_available()
    options = {"target": "cuda"} if on_gpu else {"target": "c", "target_host": "c", "execution_backend": "cython"}
    kernel = tilelang.compile(rope_in_place(head_dim, rope_dim), **options)
    torch.manual_seed(0)
    x, sin, cos = (
        torch.randn(7, width, device="cuda" if on_gpu else "cpu") for width in (head_dim, rope_dim, rope_dim)
    )
    expected = reference(x, sin, cos)
    kernel(x, sin, cos)
    torch.testing.assert_close(x, expected)
    print("rope matches its reference")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--head-dim", type=int, default=576)
    parser.add_argument("--rope-dim", type=int, default=64)
    parser.add_argument("--skip-ref-check", action="store_true")
    args = parser.parse_args()
    if args.rope_dim % 2 or not 0 < args.rope_dim <= args.head_dim:
        parser.error("--rope-dim must be even, and at most --head-dim")
    if not args.skip_ref_check:
        check_against_reference(args.head_dim, args.rope_dim)
    args.output.write_text(orchestrator.lower(rope_in_place(args.head_dim, args.rope_dim)))


if __name__ == "__main__":
    main()
