"""Renames a source that is all lowering's own work. Its names are known, so it need not be parsed."""

import re
from collections.abc import Sequence

from ...generator.protocol import LAUNCHER_MARK

_OF_THE_ENTRY = {"call": "call", "get_last_error": "last_error", "init": "init"}
_WITH_C_LINKAGE = re.compile(r'extern "C"([^;{]*)\{')  # It matches a definition, up to its body.
_FUNCTION = re.compile(r"\b(?!__)(\w+)\(")
_DEFINED = re.compile(rf'^(extern "C" [\w *]+?)\b({"|".join(_OF_THE_ENTRY)})\(', re.MULTILINE)


def renamed(text: str, stem: str, kernels: Sequence[str]) -> tuple[str, list[str]] | None:
    """Returns the text and its kernels' new names, or None if it has anything that this way does not know."""
    device, mark, launcher = text.partition(f"\n{LAUNCHER_MARK}\n")
    defined = [_FUNCTION.findall(each) for each in _WITH_C_LINKAGE.findall(device)]
    names = {name: f"{stem}_{name.lstrip('_')}" for each in defined for name in each}
    new = [*names.values(), *(f"{stem}_{ending}" for ending in _OF_THE_ENTRY.values())]
    is_known = mark and all(len(each) == 1 for each in defined) and names.keys() >= set(kernels)
    if not is_known or len(set(new)) < len(new) or any(each in text for each in new):
        return None
    text = device + mark + _DEFINED.sub(lambda found: f"{found[1]}{stem}_{_OF_THE_ENTRY[found[2]]}(", launcher)
    if names:
        uses = re.compile(rf'"(?:\\.|[^"\\\n])*"|\b({"|".join(names)})\b(?!::)')
        text = uses.sub(lambda use: names[use[1]] if use[1] else use[0], text)
    return text, [names[each] for each in kernels]
