"""Makes a source's public functions run its `init()` first, once on each device, unless the source does so itself."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .functions import Function
from .name_lookup import mentions
from .outline import Item, Outline
from .signature import Types, guess_signature
from .tokens import Edit

# What tilelang's `init` holds when there is nothing to set up.
_IDLE_BODIES = ("{}", "{return0;}", "{error_buf[0]='\\0';return0;}")

# Compiler built-ins only: a header would cost time, and could not follow in a batch. `init` may call the entry.
_READY = """
{linkage}int {stem}_ready(void);
{linkage}int {stem}_ready(void) {{
  static int orchestrator_state[257];  /* for each device: 0 not set up, 1 being set up, 2 ready */
  static __thread int orchestrator_inside;
  int device = 0, orchestrator_status, *orchestrator_slot;
  {current_device}
  orchestrator_slot = &orchestrator_state[device >= 0 && device < 256 ? device : 256];
  while (__atomic_load_n(orchestrator_slot, __ATOMIC_ACQUIRE) != 2 && !orchestrator_inside) {{
    if (__sync_bool_compare_and_swap(orchestrator_slot, 0, 1)) {{
      orchestrator_inside = 1;
      orchestrator_status = {call};
      orchestrator_inside = 0;
      __atomic_store_n(orchestrator_slot, orchestrator_status || orchestrator_slot == &orchestrator_state[256] ? 0 : 2,
                       __ATOMIC_RELEASE);
      return orchestrator_status;
    }}
  }}
  return 0;
}}
"""


class Setup(NamedTuple):
    file: int
    items: list[Item]  # branches of an #if may each define it


def find_setup(files: list[Outline], public: list[Function], name: str = "init") -> Setup | None:
    """Returns an `init()` that has something to do. One that the manifest names is the caller's to run."""
    if any(function.name.rpartition("::")[2] == "init" for function in public):
        return None
    for number, file in enumerate(files):
        items = [item for item in file.definitions("function") if item.name == name and _is_setup(file, item)]
        if any("".join(file.texts[each.body : file.after(each.body or 0)]) not in _IDLE_BODIES for each in items):
            return Setup(number, items)
    return None


def _is_setup(file: Outline, item: Item) -> bool:
    is_for_the_host = not item.words & {"__device__", "__global__"}
    return takes_nothing(file, item) and item.is_exportable and is_for_the_host and "" not in item.namespace


def takes_nothing(file: Outline, item: Item) -> bool:
    return file.texts[item.at + 2 : file.closing.get(item.at + 1, 0)] in ([], ["void"])


def seems_used(init: Item, files: Sequence[Outline]) -> bool:
    """Returns a guess from tokens, for a renamed source that others compile. cxx/unit.py asks the compiler."""
    for file in files:
        declared = {file.tokens[item.at].start for item in file.items if item.name == init.name}
        found = {token.start for token in mentions(file, {init.name: init.namespace})} - declared
        for tokens in (file.tokens, *(directive.tokens for directive in file.source.directives)):
            for index in (index for index, token in enumerate(tokens) if token.start in found):
                after = [token.text for token in tokens[index + 1 : index + 3]]
                if after == ["(", ")"] or (tokens[index - 1].text in ("(", ",", "&") and after[:1] != ["("]):
                    return True
    return False


def status_of(init: Item, name: str) -> str:
    """Returns an expression that runs it, and is 0 if that went well."""
    if "void" in init.words:
        return f"({name}(), 0)"
    return f"{name}() ? 0 : -1" if init.words & {"bool", "_Bool"} else f"(int){name}()"


def ready_function(stem: str, call: str, current_device: str, is_c: bool) -> str:
    """`current_device` is a statement that sets `device`, where there can be several."""
    linkage = "" if is_c else 'extern "C" '
    return _READY.format(linkage=linkage, stem=stem, call=call, current_device="" if is_c else current_device)


def guard_edits(function: Function, stem: str, types: Types, is_c: bool) -> Iterator[Edit]:
    """The function must have C linkage."""
    for branch, item in function.definitions:
        assert item.body is not None
        signature = guess_signature(branch, item, types)
        arguments = [parameter.name for parameter in signature.parameters]
        failure = "orchestrator_status"
        if signature.returns and not re.fullmatch(r"u?int\d+_t|size_t", signature.returns):
            failure = "" if signature.returns == "void" else "0"
        elif not is_c and "int" not in item.words and set(arguments) <= set(branch.texts[item.at : item.body]):
            failure = f"(decltype({item.name}({', '.join(arguments)}))){failure}"  # it may be an enum
        # Declared inside the function, the one place that is sure to be outside every other declaration and #if.
        guard = f"int {stem}_ready(void); int orchestrator_status = {stem}_ready(); if (orchestrator_status)"
        yield branch.tokens[item.body].end, branch.tokens[item.body].end, f" {{ {guard} return {failure}; }}"
