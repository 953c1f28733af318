"""How a process that a generator forks or spawns, such as a worker of a pool, tells what it reads."""

from __future__ import annotations

import contextlib
import io
import json
import os

# Out of reach of a generator that patches `json`.
to_json, _from_json = json.JSONEncoder().encode, json.JSONDecoder().decode


class Journal:
    """A fork writes each line at once, since a pool ends its workers with a signal."""

    def __init__(self, path: str, is_owner: bool = True) -> None:
        self.path = path
        self._owner = os.getpid() if is_owner else None
        if is_owner:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)

    def is_own(self) -> bool:
        return os.getpid() == self._owner

    def tell(self, question: str, answer: str | None) -> None:
        if not self.is_own():
            with io.FileIO(self.path, "a") as file:
                file.write(to_json([question, answer]).encode() + b"\n")

    def told(self) -> list[tuple[str, str | None]]:
        try:
            with io.FileIO(self.path) as file:
                return [tuple(_from_json(line)) for line in file.read().decode().split("\n")[:-1]]
        except FileNotFoundError:
            return []
