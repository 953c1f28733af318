"""Opens shared libraries so that a rebuilt file gives new code, while earlier kernels keep theirs."""

import ctypes
import os
from _thread import allocate_lock

from ..base.errors import ForeignMachineError, LoadError

_lock = allocate_lock()
_opened: dict[tuple[int, int], ctypes.CDLL] = {}


def open_library(path: str) -> ctypes.CDLL:
    with _lock:
        try:
            status = os.stat(path)
            # A library is never closed, so no later file can get its inode.
            identity = (status.st_dev, status.st_ino)
            if identity not in _opened:
                refuse_damaged(path)
                _refuse_foreign(path)
                _opened[identity] = ctypes.CDLL(_new_spelling(path, len(_opened)))
        except OSError as error:
            raise LoadError(f"cannot load {path}: {error.strerror or error}") from None
        return _opened[identity]


def _new_spelling(path: str, number: int) -> str:
    """The loader answers a path that it has seen with the old library, without looking at the file."""
    folder, name = os.path.split(os.path.abspath(path))
    return folder + "".join("/." if bit == "1" else "//." for bit in f"{number:b}") + "/" + name


def refuse_damaged(path: str) -> None:
    """The loader would map a file that is cut short, and the process die of reading there."""
    header = _elf_header(path).ljust(64, b"\xff")
    # The table of sections comes last.
    table, sections = int.from_bytes(header[0x28:0x30], "little"), int.from_bytes(header[0x3C:0x3E], "little")
    if not header.startswith(b"\x7fELF\x01") and table + 64 * sections > os.path.getsize(path):
        raise LoadError(f"{path} is damaged or cut short; build or install it again")


def _refuse_foreign(path: str) -> None:
    ours, theirs = _elf_header("/proc/self/exe"), _elf_header(path)
    if theirs[:4] == ours[:4] and theirs[18:20] != ours[18:20]:
        raise ForeignMachineError(f"{path} is built for another processor than this machine's {os.uname().machine}")


def _elf_header(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(64)
