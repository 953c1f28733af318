"""`scale(values, factor)` multiplies a buffer of float32, such as an `array("f")`, in place."""

from ._native import scale

__all__ = ["scale"]
