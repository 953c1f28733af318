import argparse
from pathlib import Path

import tilelang.language as T

import orchestrator


def clip(n, most):
    @T.prim_func
    def main(x: T.Tensor((n,), "float32")):
        with T.Kernel(n) as i:
            x[i] = T.min(x[i], most)

    return main


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for option, kind in [("--output", Path), ("--width", int), ("--limit", int)]:
        parser.add_argument(option, type=kind)
    args = parser.parse_args()
    args.output.write_text(orchestrator.lower(clip(args.width, args.limit)))
