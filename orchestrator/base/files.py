"""Reading and writing files so that no reader ever sees half of one, and where a build folder keeps its state."""

from __future__ import annotations

import contextlib
import json
import marshal
import os
import re
from _thread import get_ident
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

STATE_FOLDER = ".orchestrate"


def state_path(build: str, *parts: str) -> str:
    return os.path.join(build, STATE_FOLDER, *parts)


def scratch_folder(build: str) -> str:
    """Returns where unfinished files live. It is on the build folder's file system, and each build empties it."""
    return state_path(build, "tmp")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def display(path: str, project: str) -> str:
    """Returns a path as messages show it."""
    return path[len(project) + 1 :] or "." if is_within(path, project) else path


def digest_of(data: str | bytes) -> str:
    return sha256(data.encode("utf-8", "surrogatepass") if isinstance(data, str) else data).hexdigest()[:32]


def read_bytes(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def read_text(path: str) -> str:
    """Bytes that are not UTF-8 survive a round trip through `write_file`."""
    return read_bytes(path).decode("utf-8-sig", "surrogateescape")


def text_if_there(*path: str) -> str:
    try:
        return read_text(os.path.join(*path))
    except OSError:
        return ""


def read_json(path: str) -> Any:
    """Returns the file's value, or None if it is missing or damaged."""
    try:
        return json.loads(read_bytes(path))
    except (OSError, ValueError):
        return None


def remove(path: str) -> None:
    try:
        os.unlink(path)
    except (FileNotFoundError, NotADirectoryError):
        return


def remove_made(build: str, paths: Iterable[str]) -> None:
    """Remove files, and the folders that this leaves empty."""
    folders = set()
    for path in paths:
        if not os.path.isabs(path) and ".." not in path.split("/"):
            remove(os.path.join(build, path))
            while path := os.path.dirname(path):
                folders.add(path)
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            os.rmdir(os.path.join(build, folder))


def write_file(path: str, content: str | bytes, scratch: str | None = None) -> bool:
    """Replace `path` in one step, unless it already holds `content`. Returns whether it was written."""
    data = content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
    try:
        if os.stat(path).st_size == len(data) and read_bytes(path) == data:
            return False
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    temporary = os.path.join(scratch or os.path.dirname(path), f".{os.getpid()}-{get_ident()}.tmp")
    try:
        with open(temporary, "wb") as file:
            file.write(data)
        os.replace(temporary, path)
    except OSError as error:
        remove(temporary)
        raise OSError(error.errno, error.strerror, path) from None
    return True


def can_write_in(folder: str) -> bool:
    """Returns whether it can be written, or else made."""
    folder = os.path.abspath(folder)
    while not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    return os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)


def usual_spelling(python: str) -> str:
    """`python` and `python3` in one folder are one interpreter, and must not look like two."""
    usual = os.path.join(os.path.dirname(python), "python3")
    return usual if os.path.realpath(usual) == os.path.realpath(python) else python


def bytes_in(size: str) -> int | None:
    """Returns the bytes in a size such as 500M or 1.5 GiB."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", size.lower())
    return int(float(match[1]) * 1024 ** ["", *"kmgt"].index(match[2])) if match else None


def describe_os_error(error: OSError) -> str:
    import errno

    place = f"{error.filename}: " if error.filename else ""
    advice = (
        ". The disk is full: free some space and build again" if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
    )
    return f"{place}{error.strerror or error}{advice}"


def user_cache_path(name: str) -> str:
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "orchestrator", name)


def write_marshalled(path: str, value: Any) -> None:
    """Writes the value with a checksum, since damaged data may well load as something else."""
    data = marshal.dumps(value)
    write_file(path, sha256(data).digest() + data)


def read_marshalled(path: str) -> Any:
    """Returns the file's value, or None if it is missing or damaged."""
    try:
        stored = read_bytes(path)
        return marshal.loads(stored[32:]) if sha256(stored[32:]).digest() == stored[:32] else None
    except (OSError, EOFError, ValueError, TypeError):
        return None
