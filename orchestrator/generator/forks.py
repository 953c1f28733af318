"""How a process that a generator forks, such as a worker of a pool, tells what it reads."""

from __future__ import annotations

import contextlib
import io
import json
import os

# Out of reach of a generator that patches `json`.
to_json, _from_json = json.JSONEncoder().encode, json.JSONDecoder().decode


class Journal:
    """A fork writes each line at once, since a pool ends its workers with a signal."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._owner = os.getpid()
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)

    def tell(self, question: str, answer: str | None) -> None:
        if os.getpid() != self._owner:
            with io.FileIO(self._path, "a") as file:
                file.write(to_json([question, answer]).encode() + b"\n")

    def told(self) -> list[tuple[str, str | None]]:
        try:
            with io.FileIO(self._path) as file:
                return [tuple(_from_json(line)) for line in file.read().decode().split("\n")[:-1]]
        except FileNotFoundError:
            return []
