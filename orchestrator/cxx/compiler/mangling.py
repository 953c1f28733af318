"""As much of the Itanium ABI's symbol names as it takes to find a function that is no template and no member."""

import re
from collections.abc import Iterable


def symbols_of(name: str, symbols: Iterable[str], parameters: str = ".+") -> list[str]:
    """`name` may be qualified. `parameters` is a pattern for their mangled types."""
    *scope, last = name.split("::")
    mangled = "".join(f"{len(part.encode())}{part}" for part in [*scope, last])
    pattern = re.compile(f"_ZN{mangled}E{parameters}" if scope else f"_Z{mangled}(?!I){parameters}")
    listed = sorted(symbols)
    return [last] if last in listed else list(filter(pattern.fullmatch, listed))


def names_of(symbol: str) -> list[str]:
    """Returns a variable's scopes, and last its own name."""
    if not symbol.startswith("_Z"):
        return [re.sub(r"\.\d+$", "", symbol)]
    names = []
    while length := re.search(r"\d+", symbol):
        end = length.end() + int(length[0])
        names.append(symbol[length.end() : end])
        symbol = symbol[end:]
    return list(filter(None, names))
