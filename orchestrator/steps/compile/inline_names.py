"""Keeps what the user's headers define inline private to a variant, where its object cannot be rewritten.

A linker keeps one copy of an inline function or a template, though each variant's flags may give it another body.
"""

from ...base.files import text_if_there
from ...cxx.compiler.elf import Symbols
from ...cxx.compiler.mangling import names_of
from ...cxx.outline import Outline
from ...cxx.tokens import tokenize
from .compiler import Compile
from .headers_read import headers_read

_OF_THE_STANDARD_LIBRARY = ("_ZSt", "_ZNSt", "_ZNKSt")


def names_to_make_private(job: Compile, symbols: Symbols) -> list[str]:
    """Returns the names that the user's headers define, and of which the object has a copy that a linker
    would share.
    """
    shared = (
        [] if job.args.objcopy else [each for each in symbols.weak if not each.startswith(_OF_THE_STANDARD_LIBRARY)]
    )
    if not shared:
        return []
    headers = (Outline(tokenize(text_if_there(path))) for path in headers_read(job).own)
    defined = {item.name for header in headers for item in header.items if item.defined}
    renamed = tuple(f"{variant.stem}_" for variant in job.args.group.variants)
    return sorted({name for symbol in shared for name in names_of(symbol) if not name.startswith(renamed)} & defined)
