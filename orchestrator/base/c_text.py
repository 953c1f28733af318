"""Users' text as C literals and names, for the exports and the launcher."""

import re


def c_string(text: str) -> str:
    # Octal, since a hex escape would swallow the digits after it; `?` could start a trigraph.
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in text.encode()) + '"'


def ascii_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", lambda found: "_" if found[0].isascii() else f"u{ord(found[0]):04x}", name)
