"""Makes an entry run its source's `init()` by itself, once on each device."""

import re
from collections.abc import Iterator

from ..model.signature import Signature
from .name_lookup import mentions
from .outline import Item, Outline
from .tokens import Edit, Token

# What tilelang's `init` holds when there is nothing to set up.
_IDLE_BODIES = ("{}", "{return0;}", "{error_buf[0]='\\0';return0;}")

# Compiler built-ins only: a header would cost time, and could not follow in a batch.
_READY = """
extern "C" int {stem}_ready() {{
  static int state[257];  /* for each device: 0 not set up, 1 being set up, 2 ready */
  int device = 0;
  {current_device}
  int *slot = &state[device >= 0 && device < 256 ? device : 256];
  while (__atomic_load_n(slot, __ATOMIC_ACQUIRE) != 2) {{
    {reentry}int idle = 0;
    if (__atomic_compare_exchange_n(slot, &idle, 1, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {{
      {run}
      __atomic_store_n(slot, status == 0 && slot != &state[256] ? 2 : 0, __ATOMIC_RELEASE);
      return status;
    }}
  }}
  return 0;
}}
"""
# For an `init` that calls the entry, to warm it up.
_REENTRY = "static __thread bool inside; if (inside) return 0; "


def definitions_of(outline: Outline, entry: Item) -> Iterator[tuple[Outline, Item]]:
    """Each branch of an #if may define the entry."""
    for branch in outline.branches():
        for item in branch.definitions("function"):
            is_rival = item.c_linkage == entry.c_linkage or branch is not outline
            if item.name == entry.name and item.is_exportable and is_rival:
                yield branch, item


def setup_edits(
    outline: Outline,
    entry: Item,
    signature: Signature,
    stem: str,
    names: dict[str, str],
    renamed: list[Token],
    current_device: str,
) -> list[Edit]:
    """`renamed` holds the mentions of `names`."""
    init = _setup_function(outline, entry)
    if init is None:
        return []
    call = "::".join([*init.namespace, f"{names.get('init', 'init')}()"])
    if "void" in init.words or "bool" in init.words:
        call = f"({call}, 0)" if "void" in init.words else f"{call} ? 0 : -1"
    run = f"int status = {call};"
    declarations = sum(item.name == entry.name for item in outline.items)
    reenters = sum(token.text == entry.name for token in renamed) > declarations
    ready = _READY.format(
        stem=stem,
        current_device=current_device,
        reentry=_REENTRY * reenters,
        run=f"inside = true; {run} inside = false;" if reenters else run,
    )
    end = len(outline.source.text)
    edits = [(end, end, "\n" + ready)]
    for branch, item in definitions_of(outline, entry):
        assert item.body is not None
        # Declared inside the entry, the one place that is sure to be outside every other declaration and #if.
        guard = (
            f" int {stem}_ready(); if (int orchestrator_status = {stem}_ready())"
            f" {{ (void)orchestrator_status; return {_failure(branch, item, signature, stem)}; }}"
        )
        edits.append((branch.tokens[item.body].end, branch.tokens[item.body].end, guard))
    return edits


def _failure(outline: Outline, entry: Item, signature: Signature, stem: str) -> str:
    """What the entry returns when `init` fails: its status, if the type can hold one."""
    returns = signature.returns
    if not re.fullmatch(r"u?int\d+_t|size_t", returns):
        return "" if returns == "void" else "{}"
    arguments = [parameter.name for parameter in signature.parameters]
    if "int" in entry.words or not set(arguments) <= set(outline.texts[entry.at : entry.body]):
        return "orchestrator_status"
    return f"(decltype({stem}_call({', '.join(arguments)})))orchestrator_status"  # it may be an enum


def _setup_function(outline: Outline, entry: Item) -> Item | None:
    """An `init()` that the source leaves for its caller to run."""
    for init in outline.definitions("function"):
        if init.name != "init" or entry.name == "init" or init.body is None:
            continue
        takes_nothing = outline.texts[init.at + 2 : outline.closing.get(init.at + 1, 0)] in ([], ["void"])
        is_idle = "".join(outline.texts[init.body : outline.after(init.body)]) in _IDLE_BODIES
        if takes_nothing and init.is_exportable and not (is_idle or "__device__" in init.words or "" in init.namespace):
            return None if _is_called(outline, init) else init
    return None


def _is_called(outline: Outline, init: Item) -> bool:
    declared = {outline.tokens[item.at].start for item in outline.items if item.name == "init"}
    calls = {
        token.start
        for index, token in enumerate(outline.tokens)
        if token.text == "init" and outline.texts[index + 1 : index + 3] == ["(", ")"]
    }
    return any(
        token.start in calls and token.start not in declared for token in mentions(outline, {"init": init.namespace})
    )
