"""What to tell the author of a script or a module that ran and wrote no source."""

from __future__ import annotations

import re
from types import ModuleType

from ...base.errors import abridge
from ...base.files import text_if_there
from ..tilelang.ir import kind_of

_MAIN_GUARD = re.compile(r"""__name__\s*==\s*["']__main__["']|["']__main__["']\s*==\s*__name__""")


def why_nothing_was_written(main: ModuleType) -> str:
    """Returns an empty text if nothing is known."""
    source = text_if_there(getattr(main, "__file__", ""))
    functions = _defined_in(main, source)
    knows_the_option = bool(re.search(r"--output|sys\.argv", source))
    starters = [name for name in functions if name.strip("_") in ("main", "cli", "run")]
    if starters and not _MAIN_GUARD.search(source) and knows_the_option:
        return f'Nothing calls its {starters[0]}(). End it with `if __name__ == "__main__": {starters[0]}()`'
    others = [name for name in functions if name not in starters or not knows_the_option]
    if not knows_the_option and others:
        return (
            "It does not read --output, so it needs `function` in the manifest: the name of what gives the kernel. "
            f"It defines {abridge(others, 6)}"
        )
    if functions and not _MAIN_GUARD.search(source):
        return (
            'It is run as `python FILE` would run it: put its work under `if __name__ == "__main__":`, '
            f"or name one of its functions in the manifest's `function`. It defines {abridge(functions, 6)}"
        )
    return ""


def _defined_in(main: ModuleType, source: str) -> list[str]:
    """Returns the module's kernels if it has any, or else its functions and its classes' methods."""
    names = re.findall(r"^(?:def|class) +(\w+)", source, re.MULTILINE)
    defined = {name: vars(main)[name] for name in names if name in vars(main)}
    kernels = [name for name, each in defined.items() if kind_of(each) == "PrimFunc" or hasattr(type(each), "get_tir")]
    return kernels or [
        found
        for name, each in defined.items()
        for found in ([f"{name}.{method}" for method in _methods(each)] if isinstance(each, type) else [name])
    ]


def _methods(owner: type) -> list[str]:
    return [name for name in vars(owner) if not name.startswith("_") and callable(getattr(owner, name, None))]
