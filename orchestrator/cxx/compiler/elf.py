"""The global symbols of an ELF object. Unlike `nm`, this needs no process and no tool for the object's machine."""

import struct
from typing import NamedTuple

from ...base.errors import StepError
from ...base.files import read_bytes

_SYMBOL_TABLE, _GLOBAL, _UNDEFINED, _COMMON = 2, 1, 0, 0xFFF2
_RELOCATIONS = {4: "<QQq", 9: "<QQ"}  # the kinds of section, each with its entries' format
_VARIABLES, _WRITABLE, _HIDDEN, _PROTECTED = (1, 6), 1, (1, 2), 3


class Symbols(NamedTuple):
    strong: set[str]
    undefined: set[str]
    weak: set[str]
    variables: set[str]  # that can change, local ones too
    common: set[str]


class Section(NamedTuple):
    name: str
    kind: int
    link: int
    address: int
    data: bytes
    flags: int
    offset: int
    info: int  # of relocations, the section that they change


def read_sections(path: str) -> list[Section]:
    data = read_bytes(path)
    if data[:6] != b"\x7fELF\x02\x01":
        raise StepError(f"{path} is not a 64-bit little-endian ELF object, the only kind that is supported")
    (table,) = struct.unpack_from("<Q", data, 0x28)
    count, names_index = struct.unpack_from("<HH", data, 0x3C)
    first = struct.unpack_from("<IIQQQQI", data, table)
    # With very many sections, these two numbers move into the first section's header.
    count, names_index = count or first[5], first[6] if names_index == 0xFFFF else names_index
    headers = [struct.unpack_from("<IIQQQQII", data, table + 64 * index) for index in range(count)]
    names = headers[names_index][4]
    return [
        Section(_string(data, names + name), kind, link, address, data[offset : offset + size], flags, offset, info)
        for name, kind, flags, address, offset, size, link, info in headers
    ]


def read_symbols(path: str) -> Symbols:
    symbols = Symbols(set(), set(), set(), set(), set())
    sections = read_sections(path)
    mutable = {n for n, each in enumerate(sections) if each.flags & _WRITABLE and ".rel.ro" not in each.name}
    for table in (section for section in sections if section.kind == _SYMBOL_TABLE):
        for start, info, _, place, _, _ in struct.iter_unpack("<IBBHQQ", table.data):
            is_variable = info & 15 in _VARIABLES and (place in mutable or place == _COMMON)
            if info >> 4 or is_variable:
                name = _string(sections[table.link].data, start)
                if info >> 4:
                    defined = symbols.strong if info >> 4 == _GLOBAL else symbols.weak
                    (symbols.undefined if place == _UNDEFINED else defined).add(name)
                if is_variable:
                    symbols.variables.add(name)
                if place == _COMMON:
                    symbols.common.add(name)
    return symbols


def used_by_code(path: str) -> dict[str, set[str]]:
    """Returns the sections that an object's .text refers to, each with the variables and functions that it
    has there.
    """
    sections = read_sections(path)
    used: dict[str, set[str]] = {}
    for each in sections:
        if each.kind in _RELOCATIONS and sections[each.info].name.startswith(".text"):
            table = sections[each.link]
            symbols = list(struct.iter_unpack("<IBBHQQ", table.data))
            for place in {
                symbols[entry[1] >> 32][3] for entry in struct.iter_unpack(_RELOCATIONS[each.kind], each.data)
            }:
                if place == _COMMON or _UNDEFINED < place < len(sections):
                    names = {_string(sections[table.link].data, symbol[0]) for symbol in symbols if symbol[3] == place}
                    section = ".bss" if place == _COMMON else sections[place].name
                    used.setdefault(section, set()).update(name for name in names if name[:1] not in ("", "."))
    return used


def reveal(path: str) -> None:
    """Lets a shared library export the global symbols that an object defines as hidden. No objcopy before 2.42 can."""
    sections = read_sections(path)
    with open(path, "r+b") as file:
        for table in (section for section in sections if section.kind == _SYMBOL_TABLE):
            for number, (_, info, other, place, _, _) in enumerate(struct.iter_unpack("<IBBHQQ", table.data)):
                if info >> 4 and place != _UNDEFINED and other & 3 in _HIDDEN:
                    file.seek(table.offset + 24 * number + 5)
                    file.write(bytes([other | _PROTECTED]))  # its own code may take it to be in the same library


def _string(data: bytes, start: int) -> str:
    return data[start : data.index(b"\0", start)].decode(errors="replace")
