"""What a generator hears when it asks torch or a kernel language about the GPU. It runs in the target's Python."""

from __future__ import annotations

import re
import sys
from typing import Any

from ...base.errors import StepError
from ...generator.import_watcher import imports
from ...generator.server.stand_ins import Properties, answer, answer_in_torch, cannot_answer
from ...generator.tilelang.jit.identity import MODULES_OF_ASSERTS, keep_device_asserts
from ...generator.triton import stand_in as triton_stand_in

# By compute capability: KiB of shared memory, and resident threads, for each multiprocessor.
_LIMITS = {70: (96, 2048), 75: (64, 1024), 80: (164, 2048), 86: (100, 1536), 87: (164, 1536), 89: (100, 1536)}
_LIMITS |= {90: (228, 2048), 100: (228, 2048), 103: (228, 2048), 110: (228, 1536)}
_LIMITS |= {101: (228, 1536), 120: (100, 1536), 121: (100, 1536)}
_KEYS = {"multi_processor_count": "cores", "name": "name", "total_memory": "memory", "L2_cache_size": "l2_cache"}
_KEYS |= dict.fromkeys(["shared_memory_per_multiprocessor", "shared_memory_per_block_optin"], "shared_memory")
# By the numbers of cudaDeviceAttr, and of TVM's own attributes.
_OF_CUDA = {1: "max_threads_per_block", 8: "shared_memory_per_block", 10: "warp_size", 12: "regs_per_multiprocessor"}
_OF_CUDA |= {16: "multi_processor_count", 38: "L2_cache_size", 39: "max_threads_per_multi_processor", 75: "major"}
_OF_CUDA |= {76: "minor", 81: "shared_memory_per_multiprocessor", 97: "shared_memory_per_block_optin"}
_OF_TVM = {1: "max_threads_per_block", 2: "warp_size", 3: "shared_memory_per_block", 4: "compute_version", 5: "name"}
_OF_TVM |= {7: "multi_processor_count", 9: "regs_per_multiprocessor", 13: "L2_cache_size", 14: "total_memory"}
_CUDA_IN_DLPACK = 2
_target: dict[str, Any] = {}  # the chip that is being built for


def shared_memory_of_a_block() -> int | None:
    """Returns the most bytes that the target allows, if they are known."""
    shared = _shared_memory(_target) if _target else None
    return shared and shared - 1024 * (
        _capability(_target) >= 80
    )  # From sm_80 on, the system keeps a KiB of each block's.


def check_shared_memory(kernel: str, needed: int) -> None:
    if (limit := shared_memory_of_a_block()) and needed > limit:
        raise StepError(
            f"{kernel} needs {needed} bytes of shared memory, but a block on {arch()} can have {limit}. Give "
            "it smaller tiles or fewer stages there, or leave that architecture out of the kernel's `targets`"
        )


def arch() -> str:
    return str(_target["arch"])


def _capability(chip: dict[str, Any]) -> int:
    return int(re.sub(r"\D", "", chip["arch"]))


def _shared_memory(chip: dict[str, Any]) -> int | None:
    return chip.get("shared_memory") or _LIMITS.get(_capability(chip), (0, 0))[0] << 10 or None


def install(chip: dict[str, Any]) -> None:
    is_ours = chip["device"] == "cuda"
    _target.update(chip if is_ours else {})

    def properties(*_: Any, **__: Any) -> Any:
        if not is_ours:
            cannot_answer("about a GPU", "This target has none: leave it out of the kernel's `targets`")
        return _properties(chip)

    def in_torch(torch: Any) -> None:
        if hasattr(torch, "cuda"):
            answer_in_torch(torch.cuda, is_ours, properties)
            answer(torch.cuda, "get_device_capability", lambda *_, **__: (properties().major, properties().minor))
            answer(torch.cuda, "is_bf16_supported", lambda *_, **__: is_ours and properties().major >= 8)

    def cuda_attribute(attr: int, device_id: int = 0) -> Any:
        return getattr(properties(), _OF_CUDA.get(attr, f"attribute {attr}"))

    def in_tilelang(tilelang: Any) -> None:
        for name in ("tilelang.carver.arch.driver", "tilelang.carver.arch.driver.cuda_driver"):
            imports.after(name, lambda module: answer(module, "get_device_attribute", cuda_attribute))
        for name in MODULES_OF_ASSERTS:
            imports.after(name, lambda module: keep_device_asserts(module, lambda: is_ours))
        device = getattr(getattr(sys.modules.get("tvm"), "runtime", None), "Device", None)
        if (real := getattr(device, "_GetDeviceAttr", None)) is not None:

            def tvm_attribute(self: Any, kind: int, index: int, attr: int) -> Any:
                if kind != _CUDA_IN_DLPACK:
                    return real(self, kind, index, attr)
                return getattr(properties(), _OF_TVM.get(attr, f"attribute {attr}")) if attr else int(is_ours)

            device._GetDeviceAttr = tvm_attribute  # type: ignore[union-attr]

    imports.after("torch", in_torch)
    imports.after("tilelang", in_tilelang)
    if is_ours:
        imports.after("triton", lambda _: triton_stand_in.install(chip, properties))


def _properties(chip: dict[str, Any]) -> Properties:
    capability = _capability(chip)
    threads = _LIMITS.get(capability, (0, None))[1]
    known = {name: chip.get(key) for name, key in _KEYS.items()}
    known |= {"major": capability // 10, "minor": capability % 10, "compute_version": f"{capability / 10:.1f}"}
    known |= {"warp_size": 32, "max_threads_per_block": 1024, "max_threads_per_multi_processor": threads}
    known |= {"regs_per_multiprocessor": 65536, "shared_memory_per_block": 48 << 10}
    known |= {"shared_memory_per_multiprocessor": _shared_memory(chip)}
    return Properties(known | {"shared_memory_per_block_optin": shared_memory_of_a_block()}, _KEYS)
