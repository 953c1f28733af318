"""What a generator hears when it asks torch.npu or tilelang about the NPU. This runs in the target's interpreter."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ...generator.import_watcher import imports
from ...generator.server.stand_ins import Properties, answer, answer_in_torch, cannot_answer

_KEYS = {"cube_core_num": "cores", "vector_core_num": "cores", "name": "name", "total_memory": "memory"}
_KEYS["L2_cache_size"] = "l2_cache"
_VECTOR_CORES_FOR_EACH_CUBE = 2


class _NpuProperties(Properties):
    def __getattr__(self, name: str) -> Any:
        if name == "l2_cache_size":  # tilelang-ascend tries this spelling, which torch_npu does not have
            raise AttributeError(name)
        return super().__getattr__(name)


def install(chip: dict[str, Any]) -> None:
    is_ours = chip["device"] == "npu"

    def properties(*_: Any, **__: Any) -> Any:
        if not is_ours:
            cannot_answer("about an NPU", "This target has none: leave it out of the kernel's `targets`")
        vector_cores = chip.get("cores") and chip["cores"] * _VECTOR_CORES_FOR_EACH_CUBE
        return _NpuProperties(
            {name: chip.get(key) for name, key in _KEYS.items()} | {"vector_core_num": vector_cores}, _KEYS
        )

    def with_answers(npu: Any) -> Any:
        answer_in_torch(npu, is_ours, properties)
        cores = ("cube_core_num", "vector_core_num")
        answer(npu, "get_device_limit", lambda *_, **__: {name: getattr(properties(), name) for name in cores})
        answer(npu, "get_soc_version", lambda: properties().soc_version)
        return npu

    def in_torch(torch: Any) -> None:
        from importlib.util import find_spec

        # The real torch_npu, a package, refuses to load if torch has an `npu` already.
        if is_ours and not hasattr(torch, "npu") and not getattr(find_spec("torch_npu"), "parent", ""):
            torch.npu = with_answers(ModuleType("torch.npu"))

    def in_torch_npu(torch_npu: Any) -> None:
        """An environment for codegen alone may have an empty one."""
        torch_npu.npu = with_answers(getattr(torch_npu, "npu", None) or ModuleType("torch.npu"))

    def in_tilelang(_: Any) -> None:
        # A warm server brings all of tilelang's modules back with the one import.
        imports.after("tilelang.utils.target", as_with_an_npu)
        # Without torch_npu, upstream's would say that there is no device.
        for name in ("tilelang.carver.arch.driver", "tilelang.carver.arch.driver.ascend_driver"):
            imports.after(name, lambda module: answer(module, "get_ascend_device_properties", properties))

    imports.after("torch", in_torch)
    imports.after("torch_npu", in_torch_npu)
    if is_ours:
        imports.after("tilelang", in_tilelang)


def as_with_an_npu(module: Any) -> None:
    """Without an NPU, tilelang-ascend lets buffers of different types share memory, and gives another source."""
    module.check_npu_availability = lambda: True
