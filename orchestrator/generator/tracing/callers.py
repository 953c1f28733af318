"""Whose code asked for what the tracer sees: the user's, or a library's that is about its own business."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from types import FrameType

from ...base.code import PACKAGE
from ...tracking.inputs import is_installed

OURS = PACKAGE + "/"
_STDLIB = os.path.dirname(os.__file__) + "/"
# What these start, write and scan for is known: compilers, their caches, and variables that always count.
_KNOWN_LIBRARIES = frozenset({"tilelang", "tvm", "tvm_ffi", "torch", "torch_npu", "torch_c_dlpack_ext", "triton"})


def is_stdlib(path: str) -> bool:
    return path.startswith(_STDLIB) and "-packages" not in path[len(_STDLIB) :]


def is_pythons(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return file.startswith("<frozen") or is_stdlib(file)


def _frames() -> Iterator[FrameType]:
    """Yields the innermost first, without our own."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if not frame.f_code.co_filename.startswith(OURS):
            yield frame
        frame = frame.f_back


def asker() -> FrameType | None:
    """Returns the nearest code that is not Python's own."""
    return next((frame for frame in _frames() if not is_pythons(frame)), None)


def asked_by_user() -> bool:
    frame = asker()
    return frame is not None and not is_installed(frame.f_code.co_filename)


def asked_through(*modules: str) -> bool:
    """Returns whether one of these modules of Python's stands between the asker and us."""
    for frame in _frames():
        if not is_pythons(frame):
            break
        if frame.f_globals.get("__name__") in modules:
            return True
    return False


def is_library_routine() -> bool:
    """Returns whether a library does this for itself, and not for the user: as it is imported, or as one
    that is known.
    """
    for frame in _frames():
        if not is_pythons(frame):
            if str(frame.f_globals.get("__name__")).partition(".")[0] in _KNOWN_LIBRARIES:
                return True
            if not is_installed(frame.f_code.co_filename):
                return False
            if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
                return True
    return False
