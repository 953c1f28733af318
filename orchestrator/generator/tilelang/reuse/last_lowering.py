"""Gives back a variant's last lowering, if its function and all else that a lowering depends on are the same.

This is the generator's half: what it holds in memory. steps/codegen/kept_lowering.py answers for files and variables.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import warnings
from collections.abc import Callable
from enum import Enum
from typing import Any, NoReturn

from ....base.files import digest_of, read_bytes, read_json
from ....tracking.inputs import is_installed
from ... import notices
from ...protocol import ANEW, Kept, Request
from ...tracing.tracer import Tracer
from .. import lowering, own_lowering
from ..ir import kind_of
from ..lowering import JitFunction
from .patches import Patches

_NODE = re.compile(r'"type(?:_key)?": "([^"]*)"')
# Those that `save_json` writes whole. The names without a dot are an older TVM's.
_KNOWN_NODE = re.compile(
    r"\w*|(ir|tirx?|relax|target)\.[\w.]+|(ffi|runtime)\.(String|Bytes|Array|Map|Shape|Box\w+)|tl\.(Layout|Fragment)"
)
_POSITION = re.compile(r'"(?:end_)?(?:line|column)": "?-?\d+')
_WRITES_FILES = re.compile(r"dump_ir|output_dir|pass_profile|visualization")


class UnknownError(Exception):
    """Says why nobody knows all that a lowering depends on."""


class Reuse:
    def __init__(self, request: Request, tracer: Tracer, patches: Patches, restart: Callable[[str], NoReturn]) -> None:
        self._request, self._tracer, self._patches, self._restart = request, tracer, patches, restart
        self.kept: Kept | None = None  # for the next build
        self.is_reused = False
        self.objection = ""
        self._is_lowering = self._has_lowered = False

    def install(self) -> None:
        self._patches.enter()
        own_lowering.on_lower = lambda: self._object("it lowers more than once")
        lowering.reuse = self._source_of

    def _object(self, why: str) -> None:
        if not self._is_lowering:
            if self.is_reused and self._tracer.is_first():
                self._restart(ANEW)  # what follows could depend on what the skipped lowering leaves behind
            self.objection, self.kept = self.objection or why, None

    def _source_of(self, kernel: JitFunction, lower: Callable[[JitFunction], str]) -> str:
        if self._has_lowered or not self._tracer.is_first():
            self._object("it lowers more than once, or in another process")
        self._has_lowered = True
        described = None if self.objection else self._tracer.quietly(self._describe, kernel)
        if described is None:
            return lower(kernel)
        earlier = self._tracer.quietly(self._earlier)
        if earlier is None or earlier.key not in (_key(*described, True), _key(*described, False)):
            return self._lower_and_keep(kernel, lower, *described)
        self.is_reused = True
        notices.warnings.extend(earlier.warnings)
        _flush()
        sys.stderr.buffer.write(os.fsencode(earlier.printed))
        _flush()
        return earlier.source

    def _earlier(self) -> Kept | None:
        stored = read_json(self._request.earlier_lowering) if self._request.earlier_lowering else None
        return Kept(**stored["kept"]) if stored else None

    def _describe(self, kernel: JitFunction) -> tuple[str, str] | None:
        """Returns the function and all else that its lowering depends on, or None if that is not known."""
        try:
            if objection := self._patches.first():
                raise UnknownError(objection)
            return _graph_of(kernel.function), self._circumstances(kernel)
        except UnknownError as error:
            self.objection = str(error)
            return None

    def _circumstances(self, kernel: JitFunction) -> str:
        if _WRITES_FILES.search(f"{kernel.pass_configs} {kernel.function.attrs} {lowering.settings().pass_configs}"):
            raise UnknownError("its passes write files")
        patches = self._patches
        process = [sorted(patches.variables.items()), patches.late, os.getcwd(), list(map(str, sys.path))]
        return json.dumps([_plain(kernel[1:]), lowering.last_ir, process, repr(warnings.filters)])

    def _lower_and_keep(
        self, kernel: JitFunction, lower: Callable[[JitFunction], str], graph: str, circumstances: str
    ) -> str:
        tracer, warned = self._tracer, len(notices.warnings)
        # What tilelang read earlier, it may have remembered.
        earlier = [each for each in tracer.questions() if each.startswith(("env:", "envs:")) or is_installed(each)]
        earlier += [f"file:{file}" for file in self._patches.late_files()]
        start = tracer.quietly(self._end_of_log)
        self._is_lowering = True
        try:
            with tracer.apart() as read:
                source = lower(kernel)
        finally:
            self._is_lowering = False
        end = tracer.quietly(self._end_of_log)
        if start is None or end is None or read.has_effects:
            self.objection = "it redirects its output, or lowering it writes files or starts programs"
            return source
        printed = os.fsdecode((tracer.quietly(read_bytes, self._request.log) or b"")[start:end]) if end > start else ""
        shows_lines = bool(printed) or "#line" in source or ".py" in source
        questions = sorted({*earlier, *read.questions})
        self.kept = Kept(_key(graph, circumstances, shows_lines), source, notices.warnings[warned:], printed, questions)
        return source

    def _end_of_log(self) -> int | None:
        """Returns the size of the log, or None unless all that is printed goes there."""
        _flush()
        with contextlib.suppress(OSError):
            log = os.stat(self._request.log)
            if all(os.path.samestat(log, os.fstat(descriptor)) for descriptor in (1, 2)):
                return log.st_size
        return None


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


def _key(graph: str, circumstances: str, with_lines: bool) -> str:
    """An edit moves the lines below it, which matters only to a lowering that shows them."""
    return digest_of(f"{with_lines}{graph if with_lines else _POSITION.sub('', graph)}{circumstances}")


def _graph_of(function: Any) -> str:
    try:
        graph = str(sys.modules["tilelang"].tvm.ir.save_json(function))
    except Exception:
        raise UnknownError("its function holds something that TVM cannot write down") from None
    for kind in sorted(set(_NODE.findall(graph))):
        if not _KNOWN_NODE.fullmatch(kind):
            raise UnknownError(f"its function holds a {kind}")
    return graph


def _plain(value: Any) -> Any:
    """Returns an option as JSON that differs wherever the option does."""
    if isinstance(value, Enum):
        return _plain(value.value)
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple):
        return list(map(_plain, value))
    if type(value) is dict:
        return {"items": _plain(list(value.items()))}
    if isinstance(value, (str, os.PathLike)) or kind_of(value) in ("Target", "IntImm", "Bool"):
        return {kind_of(value): str(value)}
    if kind_of(value) in ("Array", "Map"):
        return {"graph": _graph_of(value)}
    raise UnknownError(f"one of its options is a {kind_of(value)}")
