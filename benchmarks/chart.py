"""Draws docs/speed.svg from the latest cold-build results: `python -m benchmarks.chart`."""

import json
from html import escape

from .timing import REPOSITORY, RESULTS

PANELS = {"cpu": "96 small CPU variants", "mixed": "24 different CUDA kernels", "cuda": "32 CUDA GEMM variants"}
LABELS, BARS, ROW = 250, 400, 24


def draw():
    shapes, y = [], 8
    for kind, title in PANELS.items():
        seconds = json.loads((RESULTS / f"{kind}.json").read_text())
        shapes.append(f'<text x="12" y="{y + 18}" font-weight="bold">Cold build, {title} (seconds)</text>')
        for label, value in seconds.items():
            y += ROW
            width = BARS * value / max(seconds.values())
            colour = "#1f6feb" if label == "orchestrate" else "#9aa4af"
            shapes += [
                f'<text x="{LABELS - 8}" y="{y + 20}" text-anchor="end">{escape(label)}</text>',
                f'<rect x="{LABELS}" y="{y + 7}" width="{width:.1f}" height="17" rx="2" fill="{colour}"/>',
                f'<text x="{LABELS + width + 6:.1f}" y="{y + 20}">{value:.1f}</text>',
            ]
        y += 2 * ROW - 6
    size = f'width="{LABELS + BARS + 60}" height="{y}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1f2328">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])


if __name__ == "__main__":
    (REPOSITORY / "docs" / "speed.svg").write_text(draw())
