"""Tells that Python objects are unchanged without touching them, by reading a few words of their memory.

In a forked child, merely taking a reference to an object copies its page. Use this only if `can_read()`, and keep the
objects and their contents alive.
"""

from __future__ import annotations

import struct
import sys
from collections.abc import Callable, Iterable
from functools import partial
from operator import sub
from types import CellType
from typing import Any

Reader = Callable[[], "tuple[int, ...]"]
# Bytes into the object. A dictionary counts its changes.
_COUNTER_OF_DICT, _CONTENT_OF_CELL, _LENGTH_OF_LIST, _ITEMS_OF_LIST, _WORD = 24, 16, 16, 24, 8


def reader_of(things: Iterable[Any]) -> Reader:
    """It gives a word for each dictionary or cell, which changes when that does. They are in the order of their ids."""
    return _reader_at(
        [id(each) + (_CONTENT_OF_CELL if type(each) is CellType else _COUNTER_OF_DICT) for each in things]
    )


def sameness_of(lists: Iterable[list[Any]]) -> Callable[[], bool]:
    """It says whether they all still have the same items in the same memory."""
    heads = _reader_at(sorted(id(each) + at for each in lists for at in (_LENGTH_OF_LIST, _ITEMS_OF_LIST)))
    then = heads()
    pairs = zip(then[::2], then[1::2])
    items = _reader_at(sorted(start + _WORD * number for length, start in pairs for number in range(length)))
    held = items()
    return lambda: heads() == then and items() == held  # in this order, since the items may have moved


def _reader_at(places: list[int]) -> Reader:
    if not places:
        return tuple
    import ctypes

    layout = struct.Struct("=Q" + "".join(f"{distance - _WORD}xQ" for distance in map(sub, places[1:], places)))
    return partial(layout.unpack, (ctypes.c_char * layout.size).from_address(places[0]))


def can_read() -> bool:
    """Whether this Python lays its objects out as expected."""
    if sys.implementation.name != "cpython" or sys.version_info >= (3, 14) or sys.maxsize < 1 << 62:
        return False
    table, cell, items = {"key": [0]}, CellType(0), [0, 1, 2]
    try:
        counter, content = reader_of([table]), reader_of([cell])
    except ImportError:
        return False
    before = counter()
    table["key"] = cell.cell_contents = items
    return counter() > before and content() == (id(items),) and _reader_at([id(items) + _LENGTH_OF_LIST])() == (3,)
