"""Why a generator failed, and at which line of the user's own code."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ...base.errors import KernelError, OrchestratorError
from ...tracking.inputs import is_installed
from ..tilelang.ir import kind_of, nodes_in, operation_of
from ..tracing.callers import OURS, is_stdlib

_MOST_PLACES = 3
_ARROW = re.compile(r"^ *--> (.+):(\d+):\d+$", re.MULTILINE)
# Older TVMs put their C++ trace in the message, above the cause or below it.
_OF_A_TRACE = re.compile(r'Traceback \(most|Stack trace|\s+(\d+: |at |File "|\[bt\])| *--> | *\d* *\|')
_OPERATOR = re.compile(r"\btl::(\w+?)(?:Op)?(?:Node)?::(?:InferLayout|Lower)\b")


def frames_of(error: BaseException) -> Iterator[tuple[FrameType, int]]:
    entry = error.__traceback__
    while entry:
        yield entry.tb_frame, entry.tb_lineno
        entry = entry.tb_next


class Diagnosis:
    """`generator` is the script's path or the module's name. If a package has it, that package is the user's own."""

    def __init__(self, error: BaseException, generator: str, log: str) -> None:
        self._frames = list(frames_of(error))
        self._package = re.split(r"[./]", generator.rpartition("-packages/")[2])[0]
        is_of_tvm = type(error).__module__.startswith("tvm") or (
            not isinstance(error, (OrchestratorError, SystemExit, KeyboardInterrupt))
            and bool(self._frames)
            and _is_of_tvm(self._frames[-1][0].f_code.co_filename)
        )
        text = str(error)
        if type(error).__name__ == "DiagnosticError" and "\nerror: " in f"\n{log}":  # its parser prints the cause
            text = f"\n{log}".rpartition("\nerror: ")[2].partition("\nnote: ")[0]
        own = [(frame.f_code.co_filename, line) for frame, line in self._frames]
        own += [(error.filename or "", error.lineno or 1)] if isinstance(error, SyntaxError) else []
        places = [place for place in own if self._is_own(place[0])][-1:]
        self.is_of_the_kernel = is_of_tvm or isinstance(error, KernelError)
        if is_of_tvm:
            pointed = [(file, int(line)) for file, line in _ARROW.findall(text)]
            places = pointed or self._in_the_kernel() or places
            text = "\n".join(line for line in text.splitlines() if line.strip() and not _OF_A_TRACE.match(line))
        is_named = isinstance(error, (OrchestratorError, SystemExit)) or re.match(r"\w*Error: ", text)
        self.cause = text if is_named else f"{type(error).__name__}: {text}".rstrip(": ")
        self.places = [f"{file}:{line}" for file, line in dict.fromkeys(places)][:_MOST_PLACES]
        self.places = error.places if isinstance(error, KernelError) else self.places

    def _is_own(self, path: str) -> bool:
        if is_installed(path):
            return bool(re.search(rf"-packages/{re.escape(self._package)}[./]", path))
        return path.startswith("/") and not (path.startswith(OURS) or is_stdlib(path) or _is_of_tvm(path))

    def _in_the_kernel(self) -> list[tuple[str, int]]:
        """A pass has no frame in the kernel. This gives the calls of the operator that failed, or else its start."""
        # What is asked of TVM here differs between its versions, and must not hide the failure.
        with contextlib.suppress(Exception):
            lowering = (frame for frame, _ in self._frames if frame.f_code.co_name == "lower")
            held = (value for frame in lowering for value in frame.f_locals.values())
            function = next(value for value in held if kind_of(value) == "PrimFunc")
            failed = {name.lower() for frame, _ in self._frames for name in _OPERATOR.findall(frame.f_code.co_name)}
            nodes = nodes_in(function.body)
            calls = [node for node in nodes if kind_of(node) == "Evaluate" and operation_of(node.value) in failed]
            return self._places_of(calls) or sorted(self._places_of([function, *nodes]))[:1]
        return []

    def _places_of(self, nodes: list[Any]) -> list[tuple[str, int]]:
        of_statement = getattr(sys.modules.get("tilelang.ir"), "get_stmt_span", lambda node: None)
        spans = filter(None, (of_statement(n) if kind_of(n) == "Evaluate" else getattr(n, "span", None) for n in nodes))
        places = ((str(span.source_name.name), int(span.line)) for span in spans if span.source_name)
        return [place for place in places if self._is_own(place[0])]


def _is_of_tvm(path: str) -> bool:
    package = getattr(sys.modules.get("tilelang"), "__path__", ["\0"])[0]
    is_compiled = path == "<unknown>" or path.endswith((".cc", ".h", ".pxi"))
    return is_compiled or path.startswith(f"{package}/") or "/python/tvm/" in path or "/tvm_ffi/" in path
