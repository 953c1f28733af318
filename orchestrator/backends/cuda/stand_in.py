"""What a generator hears when it asks torch.cuda or tilelang about the GPU. This runs in the target's interpreter."""

from __future__ import annotations

import re
import sys
from typing import Any

from ...generator.stand_ins import Properties, answer, answer_in_torch, cannot_answer, imports

# By compute capability: KiB of shared memory, and resident threads, for each multiprocessor.
_LIMITS = {70: (96, 2048), 75: (64, 1024), 80: (164, 2048), 86: (100, 1536), 87: (164, 1536), 89: (100, 1536)}
_LIMITS |= {90: (228, 2048), 100: (228, 2048), 103: (228, 2048), 110: (228, 1536), 120: (100, 1536), 121: (100, 1536)}
_KEYS = {"multi_processor_count": "cores", "name": "name", "total_memory": "memory", "L2_cache_size": "l2_cache"}
_KEYS |= dict.fromkeys(["shared_memory_per_multiprocessor", "shared_memory_per_block_optin"], "shared_memory")
# By the numbers of cudaDeviceAttr, and of TVM's own attributes.
_OF_CUDA = {1: "max_threads_per_block", 8: "shared_memory_per_block", 10: "warp_size", 12: "regs_per_multiprocessor"}
_OF_CUDA |= {16: "multi_processor_count", 38: "L2_cache_size", 39: "max_threads_per_multi_processor", 75: "major"}
_OF_CUDA |= {76: "minor", 81: "shared_memory_per_multiprocessor", 97: "shared_memory_per_block_optin"}
_OF_TVM = {1: "max_threads_per_block", 2: "warp_size", 3: "shared_memory_per_block", 4: "compute_version", 5: "name"}
_OF_TVM |= {7: "multi_processor_count", 9: "regs_per_multiprocessor", 13: "L2_cache_size", 14: "total_memory"}
_CUDA_IN_DLPACK = 2


def install(chip: dict[str, Any]) -> None:
    is_ours = chip["device"] == "cuda"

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
        device = getattr(getattr(sys.modules.get("tvm"), "runtime", None), "Device", None)
        if (real := getattr(device, "_GetDeviceAttr", None)) is not None:

            def tvm_attribute(self: Any, kind: int, index: int, attr: int) -> Any:
                if kind != _CUDA_IN_DLPACK:
                    return real(self, kind, index, attr)
                return getattr(properties(), _OF_TVM.get(attr, f"attribute {attr}")) if attr else int(is_ours)

            device._GetDeviceAttr = tvm_attribute  # type: ignore[union-attr]

    imports.after("torch", in_torch)
    imports.after("tilelang", in_tilelang)


def _properties(chip: dict[str, Any]) -> Properties:
    capability = int(re.sub(r"\D", "", chip["arch"]))
    kilobytes, threads = _LIMITS.get(capability, (0, None))
    shared = chip.get("shared_memory") or kilobytes << 10 or None
    known = {name: chip.get(key) for name, key in _KEYS.items()}
    known |= {"major": capability // 10, "minor": capability % 10, "compute_version": f"{capability / 10:.1f}"}
    known |= {"warp_size": 32, "max_threads_per_block": 1024, "max_threads_per_multi_processor": threads}
    known |= {"regs_per_multiprocessor": 65536, "shared_memory_per_block": 48 << 10}
    # From sm_80 on, the system keeps a KiB of each block's.
    known |= {"shared_memory_per_multiprocessor": shared}
    return Properties(known | {"shared_memory_per_block_optin": shared and shared - 1024 * (capability >= 80)}, _KEYS)
