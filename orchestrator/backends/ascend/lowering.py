"""Lowering for Ascend: by tilelang-ascend, or upstream's for the 950. This runs in the target's interpreter."""

from __future__ import annotations

import functools
import re
import shlex
from typing import Any, ClassVar

from ...base.c_text import c_string
from ...base.errors import StepError
from ...generator import notices
from ...generator.protocol import Lowering
from ...generator.tilelang import lowering
from ...generator.tilelang.ir import attribute, tir
from ...generator.tilelang.launcher import Launcher
from ...generator.tilelang.lowering import JitFunction, Lowered, lower_and_launch
from ...generator.tilelang.tensors import describe_tensor, describe_tensors
from .stand_in import as_with_an_npu

# Without these, a kernel that places no flags silently has no synchronisation. They damage one that places its own.
_SYNCHRONISATION = dict.fromkeys(
    ["tl.ascend_auto_sync", "tl.ascend_memory_planning", "tl.ascend_auto_cross_core_sync", "tl.ascend_auto_cv_combine"],
    True,
)
_OWN_FLAG = re.compile(r"\bT\.ascend_(set|wait)_(cross_)?flag\(")
_ANY_SYNCHRONISATION = re.compile(
    r"\b(SetFlag|WaitFlag|PipeBarrier|set_flag\w*|wait_flag(?!_dev)\w*|pipe_barrier|SyncAll)\b"
)


def lower_with_fork(kernel: JitFunction, chosen: Lowering) -> Lowered:
    """tilelang-ascend writes the entry itself."""
    import tilelang.utils.target

    function, configs = kernel.function, kernel.pass_configs
    _check_decorator("target", kernel.target, str(chosen.target), "toolchain")
    _check_decorator("platform", kernel.platform, chosen.platform or "", "arch")
    if not kernel.is_jit and not _OWN_FLAG.search(lowering.last_ir):
        configs = _SYNCHRONISATION | configs
    as_with_an_npu(tilelang.utils.target)
    with tilelang.tvm.transform.PassContext(opt_level=3, config=configs):
        artifact = tilelang.engine.lower(function, target=chosen.target, platform=chosen.platform)
    source = str(artifact.kernel_source)
    if not _ANY_SYNCHRONISATION.search(source):
        notices.warnings.append(
            "it has no synchronisation at all, as under the JIT. Place flags, or turn on `tl.ascend_auto_sync` in "
            "its `pass_configs`"
        )
    (lowered,) = artifact.device_mod.functions.values()
    own = describe_tensors(function)
    added = [int(index) for index in attribute(lowered, "auto_gm_indices") or ()]
    if added != list(range(len(own), len(lowered.params))):
        raise StepError(f"the passes made {len(lowered.params)} parameters of {len(own)}, with workspaces at {added}")
    workspaces = [describe_tensor(lowered.buffer_map[lowered.params[index]], "workspace") for index in added]
    flags = [word for flag in kernel.compile_flags or () for word in flag.split()]
    return Lowered(source, [*own, *workspaces], [], flags)


def _check_decorator(option: str, given: Any, ours: str, key: str) -> None:
    if given not in (None, "auto", ours):
        raise StepError(
            f"its decorator says {option}={given!r}, but this target is built as {ours!r}. Change the decorator or the "
            f"target's `{key}`, or leave this target out of the kernel's `targets`"
        )


class AscendLauncher(Launcher):
    tensor_types: ClassVar[dict[str, str]] = {"float16": "half", "bfloat16": "bfloat16_t", "bool": "int8_t"}
    tensor_types |= {"int32": "int", "uint32": "unsigned int", "float4_e2m1fn": "float4_e2m1x2_t"}
    tensor_types |= {"float8_e4m3": "fp8_e4_t", "float8_e4m3fn": "fp8_e4_t"}
    tensor_types |= {"float8_e5m2": "fp8_e5_t", "float8_e8m0fnu": "fp8_e8_t"}
    restrict = "__restrict__"
    stream_type = "void *"

    def map_host_memory(self, name: str, written: str) -> None:
        self.support['extern "C" int aclrtHostGetDevicePointer(void *on_host, void **on_device, uint32_t flag);'] = None
        self.line(f"void *mapped_{name} = nullptr;")
        why = f"'{written}' is host-mapped, so it must be registered memory on the cpu"
        self.fail_unless(f"!{name} || !aclrtHostGetDevicePointer({name}, &mapped_{name}, 0)", why)
        self.line(f"{name} = (__typeof__({name}))mapped_{name};")

    def launch(self, name: str, arguments: list[str], settings: dict[str, Any]) -> None:
        grid = [value for tag, value in settings.items() if tag.startswith("blockIdx")]
        blocks = self.sizes([functools.reduce(tir().Mul, grid)], "the grid")[0] if grid else ""
        shared = next((self.expression(value) for tag, value in settings.items() if "shared_memory" in tag), "0")
        declared = re.search(rf"\b{name}\(([^)]*)\)", self.device_code)
        types = [
            each.rpartition(" ")[0].replace("__restrict__", "") for each in (declared[1] if declared else "").split(",")
        ]
        passed = ", ".join(f"({c_type.strip()}){value}" for c_type, value in zip(types, arguments))
        self.fail_unless(f"{blocks or 1} > 0", "a launch of no blocks; is a size 0?")
        self.line(f"{name}<<<{blocks or 1}, {shared}, stream>>>({passed});")
        with self.block("if (int error = aclrtGetLastError(ACL_RT_THREAD_LEVEL))"):
            self.line(f'return ORCHESTRATOR_FAIL("%s: aclError %d", {c_string(name)}, error);')


def _language_of(given: Any) -> str | None:
    """Upstream has several spellings of a target, and its PTO is the kind `ascend` with a key."""
    if given is None or isinstance(given, str):
        return "ascend" if given == "asc" else given
    kind, keys = (
        (given.get("kind"), given.get("keys", ())) if isinstance(given, dict) else (given.kind.name, given.keys)
    )
    return "pto" if "pto" in keys else str(kind)


def lower_for_950(kernel: JitFunction, chosen: Lowering) -> Lowered:
    _check_decorator("target", _language_of(kernel.target), "ascend", "toolchain")
    lowered = lower_and_launch(kernel, chosen, AscendLauncher, shlex.split)
    header = "#include <tl_templates/ascend/common.h>\n"
    return lowered._replace(source=header * (header not in lowered.source) + lowered.source)
