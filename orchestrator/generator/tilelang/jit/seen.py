"""What a recorded program tells `orchestrate record` of each kernel that it asks the JIT for. It travels as JSON."""

from __future__ import annotations

from typing import Any, NamedTuple

WATCH_LIST = "watched.json"  # It lies in the spool, and has a `Watch`.
FOLDER = "jit"  # It lies in the spool, and has a file for each `Seen` and each function.
COUNTED_AS = "@jit"  # In the spool, this stands in the place of a kernel's key.


class Watch(NamedTuple):
    functions: list[str]  # These are the manifest's, by the last part of their names.
    folder: str  # The rows will be written here.
    saves: bool


class Call(NamedTuple):
    """A call of a Python function that may make the kernel again."""

    module: str
    function: str
    file: str
    root: str  # The module can be imported from this folder. It is empty for an installed one.
    order: list[str]  # These are the names of its parameters.
    arguments: dict[str, Any]  # These were passed, and are spelt as in a row.
    defaults: dict[str, Any]
    unwritten: str  # This shows an argument that no row can hold, if there is one.
    is_factory: bool  # It is known to do no more than make the kernel, so it may run though no manifest names it.
    tuned: list[str]  # The autotuner chose these arguments.


class Seen(NamedTuple):
    name: str
    place: str  # This is the file and line of the program's call.
    python: str
    calls: list[Call]
    identity: dict[str, str]  # It is empty if there is a refusal.
    refusal: str = ""
    options: dict[str, Any] = {}  # noqa: RUF012
    chip: dict[str, Any] = {}  # noqa: RUF012
