"""Renames a function's variables that C++ cannot have. TileLang writes most of them into device code as they are."""

from __future__ import annotations

import re
from typing import Any

from ...base.c_text import ascii_name
from .graphs import function_from, graph_of

# Keywords, built-in names and the headers' macros. TVM itself avoids C's keywords and mathematical functions.
_RESERVED = re.compile(
    r"alignas|alignof|and_eq|asm|auto|bitand|bitor|bool|catch|char\d+_t|co_\w+|compl|concept|const(eval|expr|init|_cast)?"
    r"|decltype|delete|dynamic_cast|explicit|export|false|friend|inline|mutable|namespace|new|noexcept|not_eq|nullptr"
    r"|operator|or_eq|private|protected|public|reinterpret_cast|requires|restrict|signed|sizeof|static(_assert|_cast)?"
    r"|template|this|thread_local|throw|true|typeid|typename|typeof|using|virtual|volatile|wchar_t|xor(_eq)?"
    r"|(thread|block)Idx|(block|grid)Dim|warpSize|half|u?(char|short|int|long|longlong|float|double)\d|uchar|ushort|uint"
    r"|(u?int\d+|size|half|bfloat16|fp\d_e\d)_t|Barrier"
    r"|NULL|EOF|NAN|INFINITY|BUFSIZ|M_PI|M_E|errno|linux|unix|std(in|out|err)|_[_A-Z]\w*|.*[^\0-\x7f].*"
    r"|(U?INT\d*|U?L?LONG|U?SHRT|[SU]?CHAR|SIZE|RAND|FLT|L?DBL)_(MAX|MIN|EPSILON)|CUDA(RT)?_VERSION"
    r"|E[2A-Z]{2,}|SIG[A-Z]{2,}|M_(SQRT|LN|LOG|PI|\d_)\w+|(HUGE|FP|EXIT|SEEK|CLOCK)_[A-Z]+|(PATH|NAME|LINE)_MAX"
)


def with_usable_names(function: Any, names: list[str]) -> Any:
    """`names` are those of its variables. The same function if they are all usable."""
    symbol = str(function.attrs["global_symbol"])
    function = function if symbol.isascii() else function.with_attr("global_symbol", ascii_name(symbol))
    if not any(map(_RESERVED.fullmatch, names)):
        return function
    # No pass renames a variable everywhere, annotations included. The serialised graph has each just once.
    graph = graph_of(function)
    nodes, renamed = graph["nodes"], list[Any]()
    for node in nodes:
        if node["type"].endswith((".Var", ".SizeVar", ".Buffer")):
            name = nodes[node["data"]["name"]]
            if _RESERVED.fullmatch(name["data"]):
                node["data"]["name"] = len(nodes) + len(renamed)
                renamed.append(name | {"data": f"v_{ascii_name(name['data'])}"})
    return function_from(graph | {"nodes": nodes + renamed})
