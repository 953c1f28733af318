"""Makes an entry run its source's `init()` by itself, once on each device."""

from __future__ import annotations

from .outline import Item, Outline
from .tokens import Edit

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
    int idle = 0;
    if (__atomic_compare_exchange_n(slot, &idle, 1, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {{
      int status = {call};
      __atomic_store_n(slot, status == 0 && slot != &state[256] ? 2 : 0, __ATOMIC_RELEASE);
      return status;
    }}
  }}
  return 0;
}}
"""


def setup_edits(
    outline: Outline, entry: Item, returns: str, stem: str, names: dict[str, str], current_device: str
) -> list[Edit]:
    init = _setup_function(outline, entry)
    if init is None:
        return []
    call = f"{names.get('init', 'init')}()"
    if "void" in init.words or "bool" in init.words:
        call = f"({call}, 0)" if "void" in init.words else f"{call} ? 0 : -1"
    failure = "" if returns == "void" else "orchestrator_status" if returns.startswith(("int", "uint")) else "{}"
    # Declared inside the entry, the one place that is sure to be outside every other declaration and #if.
    guard = (
        f" int {stem}_ready();"
        f" if (int orchestrator_status = {stem}_ready()) {{ (void)orchestrator_status; return {failure}; }}"
    )
    end = len(outline.source.text)
    edits = [(end, end, "\n" + _READY.format(stem=stem, current_device=current_device, call=call))]
    for item in outline.definitions("function"):
        if item.name == entry.name and item.c_linkage == entry.c_linkage and item.body is not None:
            edits.append((outline.tokens[item.body].end, outline.tokens[item.body].end, guard))
    return edits


def _setup_function(outline: Outline, entry: Item) -> Item | None:
    """An `init()` that the source leaves for its caller to run."""
    mentions = {item.at for item in outline.items if item.name == "init"}
    for init in outline.definitions("function"):
        if init.name != "init" or entry.name == "init" or init.namespace or init.body is None:
            continue
        takes_nothing = outline.texts[init.at + 2 : outline.closing.get(init.at + 1, 0)] in ([], ["void"])
        is_idle = "".join(outline.texts[init.body : outline.after(init.body)]) in _IDLE_BODIES
        is_called = any(
            text == "init"
            and index not in mentions
            and outline.texts[index + 1 : index + 3] == ["(", ")"]
            and outline.text(index - 1) not in (".", "->")
            and not any(scope.open < index < scope.close for scope in outline.classes())
            for index, text in enumerate(outline.texts)
        )
        if takes_nothing and not (is_idle or is_called or init.words & {"static", "inline", "template", "__device__"}):
            return init
    return None
