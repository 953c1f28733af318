"""The global symbols of an ELF object. Unlike `nm`, this needs no process and no tool for the object's machine."""

import struct
from typing import NamedTuple

from ..base.errors import StepError
from ..base.files import read_bytes

_SYMBOL_TABLE, _GLOBAL, _UNDEFINED = 2, 1, 0


class Symbols(NamedTuple):
    strong: set[str]
    undefined: set[str]


class Section(NamedTuple):
    name: str
    kind: int
    link: int
    address: int
    data: bytes


def read_sections(path: str) -> list[Section]:
    data = read_bytes(path)
    if data[:6] != b"\x7fELF\x02\x01":
        raise StepError(f"{path} is not a 64-bit little-endian ELF object, the only kind that is supported")
    (table,) = struct.unpack_from("<Q", data, 0x28)
    count, names_index = struct.unpack_from("<HH", data, 0x3C)
    first = struct.unpack_from("<IIQQQQI", data, table)
    # With very many sections, these two numbers move into the first section's header.
    count, names_index = count or first[5], first[6] if names_index == 0xFFFF else names_index
    headers = [struct.unpack_from("<IIQQQQI", data, table + 64 * index) for index in range(count)]
    names = headers[names_index][4]
    return [
        Section(_string(data, names + name), kind, link, address, data[offset : offset + size])
        for name, kind, _, address, offset, size, link in headers
    ]


def read_symbols(path: str) -> Symbols:
    symbols = Symbols(set(), set())
    sections = read_sections(path)
    for table in (section for section in sections if section.kind == _SYMBOL_TABLE):
        for name, info, _, place, _, _ in struct.iter_unpack("<IBBHQQ", table.data):
            if info >> 4 == _GLOBAL:
                (symbols.undefined if place == _UNDEFINED else symbols.strong).add(
                    _string(sections[table.link].data, name)
                )
    return symbols


def _string(data: bytes, start: int) -> str:
    return data[start : data.index(b"\0", start)].decode(errors="replace")
