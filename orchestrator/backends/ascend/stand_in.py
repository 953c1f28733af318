"""What a generator hears when it asks torch.npu or tilelang about the NPU. This runs in the target's interpreter."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ...generator.stand_ins import Properties, answer_in_torch, cannot_answer, imports

_KEYS = {"cube_core_num": "cores", "vector_core_num": "cores", "name": "name", "total_memory": "memory"}
_KEYS["L2_cache_size"] = "l2_cache"
_VECTOR_CORES_FOR_EACH_CUBE = 2


def install(chip: dict[str, Any]) -> None:
    is_ours = chip["device"] == "npu"

    def properties(*_: Any, **__: Any) -> Any:
        if not is_ours:
            cannot_answer("about an NPU", "This target has none: leave it out of the kernel's `targets`")
        vector_cores = chip.get("cores") and chip["cores"] * _VECTOR_CORES_FOR_EACH_CUBE
        return Properties(
            {name: chip.get(key) for name, key in _KEYS.items()} | {"vector_core_num": vector_cores}, _KEYS
        )

    def in_torch(torch: Any) -> None:
        from importlib.util import find_spec

        # torch_npu refuses to load if torch has an `npu` already.
        if is_ours and not hasattr(torch, "npu") and not find_spec("torch_npu"):
            torch.npu = ModuleType("torch.npu")
            answer_in_torch(torch.npu, is_ours, properties)

    imports.after("torch", in_torch)
    imports.after("torch_npu", lambda torch_npu: answer_in_torch(torch_npu.npu, is_ours, properties))
    if is_ours:
        # A warm server brings all of tilelang's modules back with the one import.
        imports.after("tilelang", lambda _: imports.after("tilelang.utils.target", as_with_an_npu))


def as_with_an_npu(module: Any) -> None:
    """Without one, tilelang-ascend lets buffers of different types share memory, and gives another source."""
    module.check_npu_availability = lambda: True
