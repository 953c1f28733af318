"""Compares an output with what it must hold."""

from typing import Any

import torch

from ...model.results import Comparison

# (rtol, atol), by the start of the dtype's name. Integers must be equal.
TOLERANCES = {
    "float64": (1e-9, 1e-9),
    "complex128": (1e-9, 1e-9),
    "float32": (1e-4, 1e-4),
    "complex64": (1e-4, 1e-4),
    "float16": (2e-3, 2e-3),
    "bfloat16": (1.6e-2, 1.6e-2),
    "float8_e4m3": (0.125, 2e-3),
    "float8_e5m2": (0.25, 2e-5),
}


def compare(case: str, argument: str, actual: Any, expected: Any, rtol: float | None, atol: float | None) -> Comparison:
    """NaN equals only NaN."""
    dtype = str(actual.dtype).removeprefix("torch.")
    usual = next((pair for start, pair in TOLERANCES.items() if dtype.startswith(start)), (0.0, 0.0))
    rtol, atol = usual[0] if rtol is None else rtol, usual[1] if atol is None else atol
    wide = torch.complex128 if actual.is_complex() or expected.is_complex() else torch.float64
    ours, theirs = actual.to(wide).flatten(), expected.to(wide).flatten()
    same = (ours == theirs) | (ours.isnan() & theirs.isnan())
    error = (ours - theirs).abs().nan_to_num(torch.inf, torch.inf).masked_fill(same, 0)
    if actual.dtype == expected.dtype and dtype in ("int64", "uint64"):  # a float64 cannot tell large ones apart
        error = torch.maximum(error, (actual.view(torch.int64) != expected.view(torch.int64)).flatten().double())
    allowed = atol + rtol * theirs.abs().nan_to_num(0, 0)
    excess = (error / allowed).nan_to_num(0, torch.inf)
    worst = int(excess.argmax())
    index = tuple(int(each) for each in torch.unravel_index(torch.tensor(worst), actual.shape or (1,)))[: actual.ndim]
    distances = float(error[worst]), float(allowed[worst]), float(excess[worst])
    values = actual[index].item(), expected[index].item()
    return Comparison(case, argument, *distances, list(index), *values, int((error > allowed).sum()), actual.numel())
