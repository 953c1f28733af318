"""The languages that kernels are written in. All other code is handed one, and never asks which it is."""

from __future__ import annotations

from .language import Language
from .tilelang.language import TILELANG
from .triton.language import TRITON

LANGUAGES = (TILELANG, TRITON)


def language_of(grid: object) -> Language:
    """Takes the manifest's `grid`, or anything that is there only with it. A TileLang function has its own grid."""
    return TRITON if grid else TILELANG
