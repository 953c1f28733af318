"""Makes the target that is being built the one that a generator sees, whatever devices this machine has."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NoReturn

from ...base.code import PACKAGE, load
from ..import_watcher import imports
from ..protocol import Request
from ..tilelang import lowering


def install(request: Request) -> None:
    sys.meta_path.insert(0, imports)
    imports.after("tilelang", _enter_target)
    for name in request.stand_ins:
        load(name)(request.chip)


def _enter_target(tilelang: Any) -> None:
    """The target counts from the import of tilelang on, since libraries choose their code as they are imported."""
    chosen = lowering.settings()
    if chosen.platform is None and hasattr(tilelang, "tvm") and not lowering.is_fork():
        lowering.target_of(chosen).__enter__()


def answer(owner: Any, name: str, reply: Callable[..., Any]) -> None:
    """Replace a function that asks the device. torch itself still hears the truth, as does `import tilelang`."""
    original = getattr(owner, name, None)

    def answering(*arguments: Any, **keywords: Any) -> Any:
        asker = str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0]
        is_real = original is not None and (asker in ("torch", "torch_npu") or "tilelang" in imports.importing)
        return (original if is_real else reply)(*arguments, **keywords)  # type: ignore[misc]

    setattr(owner, name, answering)


def answer_in_torch(module: Any, is_ours: bool, properties: Callable[..., Any]) -> None:
    """The questions that torch's module for every kind of device has."""
    answer(module, "is_available", lambda: is_ours)
    answer(module, "device_count", lambda: int(is_ours))
    answer(module, "current_device", lambda: properties() and 0)
    answer(module, "get_device_properties", properties)
    answer(module, "get_device_name", lambda *_, **__: properties().name)


def cannot_answer(question: str, fix: str) -> NoReturn:
    """Raises SystemExit, since a library would catch an Exception and go on with a guess."""
    frame: Any = sys._getframe(1)
    while frame.f_back and (frame.f_code.co_filename.startswith(PACKAGE) or "/tilelang/" in frame.f_code.co_filename):
        frame = frame.f_back
    raise SystemExit(f"{frame.f_code.co_filename}:{frame.f_lineno} asks {question}. {fix}")


class Properties:
    """What `get_device_properties` gives. `keys` names the key of `chip` for each that `arch` does not tell."""

    def __init__(self, known: dict[str, Any], keys: dict[str, str]) -> None:
        vars(self).update({name: value for name, value in known.items() if value is not None}, _keys=keys)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self._keys:
            cannot_answer(
                f"the device for its {name}",
                f"`arch` does not tell: set the target's `chip: {{{self._keys[name]}: ...}}`",
            )
        cannot_answer(f"the device for its {name}", "Neither `arch` nor `chip` tells: pass the value in `codegen_args`")
