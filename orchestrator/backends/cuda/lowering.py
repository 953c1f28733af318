"""Lowering for CUDA: launches, tensor maps, workspaces and L2 hints. This runs in the target's interpreter."""

from __future__ import annotations

import math
import re
import shlex
from itertools import islice
from typing import Any, ClassVar

from ...base.c_text import c_string
from ...generator.protocol import Lowering
from ...generator.tilelang.expressions import bits_of
from ...generator.tilelang.ir import attribute, identity, kind_of, nodes_in
from ...generator.tilelang.launcher import Launcher, Written
from ...generator.tilelang.lowering import JitFunction, Lowered, lower_and_launch, settings
from . import stand_in
from .alignment import alignment_of
from .drivers import TOO_OLD_A_DRIVER
from .launcher_support import HOST_MAPPED, L2_WINDOW, LAUNCH, TENSOR_MAP, WORKSPACE

_AXES = [f"{what}{axis}" for what in ("blockIdx.", "threadIdx.", "cluster_dim_") for axis in "xyz"]
_SHARED = "use_dyn_shared_memory"
_MAP_OPTIONS = ("CUtensorMapInterleave", "CUtensorMapSwizzle", "CUtensorMapL2promotion", "CUtensorMapFloatOOBfill")
_FLOAT8 = "<tl_templates/cuda/cuda_fp8.h>"
# tilelang's JIT compiles for the device alone, and its float4 header is empty in nvcc's pass for the host.
_FLOAT4_FOR_THE_HOST = """\
#ifndef __CUDA_ARCH__
#include <cuda_fp4.h>
#include <tl_templates/cuda/common.h>
#define __CUDA_ARCH__ 800
#include <tl_templates/cuda/cuda_fp4.h>
#undef __CUDA_ARCH__
#endif
"""


class CudaLauncher(Launcher):
    tensor_types: ClassVar[dict[str, str]] = {"float16": "half_t", "bfloat16": "bfloat16_t", "bool": "int8_t"}
    tensor_types |= {
        "int32": "int",
        "uint32": "unsigned int",
        "float8_e4m3": "fp8_e4_t",
        "float8_e4m3fn": "fp8_e4_t",
        "float8_e5m2": "fp8_e5_t",
    }
    restrict = "__restrict__"
    stream_type = "cudaStream_t"
    _window = "nullptr"

    def source(self, size_order: list[str]) -> Written:
        self.support[TOO_OLD_A_DRIVER] = None
        self.support[f"[[maybe_unused]] static const char orchestrator_arch[] = {c_string(_arch())};"] = None
        return super().source(size_order)

    def alignment_of(self, pointer: Any, scope: Any) -> tuple[int, int]:
        return alignment_of(pointer, scope, self.kernels, widest=32 if int(re.sub(r"\D", "", _arch())) >= 100 else 16)

    def map_host_memory(self, name: str, written: str) -> None:
        self.support |= dict.fromkeys([LAUNCH, HOST_MAPPED])
        self.line(f"void *mapped_{name} = {name};")
        self.line(f"if (orchestrator_map(mapped_{name}, {c_string(self.kernel)}, {c_string(written)})) return -1;")
        self.line(f"{name} = (__typeof__({name}))mapped_{name};")

    def _check_shared_memory(self, kernel: Any, dynamic: int) -> None:
        buffers = (node.buffer for node in nodes_in(kernel.body) if kind_of(node) == "AllocBuffer")
        static = [each for each in buffers if each.scope() == "shared"]
        needed = dynamic + sum(math.prod(map(int, each.shape)) * bits_of(each.dtype) // 8 for each in static)
        stand_in.check_shared_memory(self.kernel, needed)

    def launch(self, name: str, arguments: list[str], settings: dict[str, Any]) -> None:
        kernel = self.kernels[name]
        self.support[LAUNCH] = None
        given = {tag if "Idx." in tag else tag.rpartition(".")[2]: value for tag, value in settings.items()}
        for tag in given.keys() - {*_AXES, _SHARED}:
            raise self.unknown(f"the launch setting {tag}", given[tag])
        shared = given.get(_SHARED)
        most = 0 if shared is None else shared.value if kind_of(shared) == "IntImm" else -1
        self._check_shared_memory(kernel, max(most, 0))
        # Overlapping the launch before it is safe only for a kernel that waits for that one itself.
        traits = [
            attribute(kernel, "has_cuda_pdl_sync"),
            attribute(kernel, "use_cooperative_groups"),
            _AXES[6] in given,
        ]
        described = ", ".join([c_string(name), str(most), *("true" if each else "false" for each in traits)])
        computed = dict(zip(given, self.sizes(list(given.values()), "the grid")))
        sizes = [
            f"(long long){computed[tag]}" if tag in given else str(int(tag != _SHARED)) for tag in [*_AXES, _SHARED]
        ]
        with self.block():
            self.line(f"static orchestrator_kernel kernel = {{(const void *){name}, {described}, {{}}}};")
            places = []
            for number, (parameter, value) in enumerate(zip(kernel.params, arguments)):
                is_map = getattr(parameter.type_annotation, "storage_scope", "") == "grid_constant"
                places.append(f"(void *){value}" if is_map else f"&argument{number}")
                if not is_map:
                    self.line(f"{self.type_of(parameter)} argument{number} = {value};")
            self.line(f"void *arguments[] = {{{', '.join([*places, 'nullptr'])}}};")
            passed = f"kernel, {{{', '.join(sizes)}}}, arguments, {self._window}, stream"
            self.line(f"if (orchestrator_launch({passed})) return -1;")

    def allocate(self, name: str, size: str, node: Any) -> None:
        self.support |= dict.fromkeys([LAUNCH, WORKSPACE])
        owner = self.new_name("workspace")
        self.line(f"orchestrator_workspace {owner} = {{stream, nullptr}};")
        self.line(f"if ({owner}.allocate({size})) return -1;")
        self.line(f"[[maybe_unused]] void *const {name} = {owner}.address;")

    def stack_value(self, variable: Any, node: Any) -> None:
        if getattr(variable.type_annotation, "storage_scope", "") != "grid_constant":
            super().stack_value(variable, node)
        if identity(variable) not in self.names:
            name = self.new_name(str(variable.name))
            self.declarations.append(f"  alignas(128) CUtensorMap {name};")
            self.names[identity(variable)] = f"&{name}"

    def call_runtime(self, name: str, arguments: list[Any], node: Any) -> None:
        if name in ("__tvm_tensormap_create_tiled", "__tvm_tensormap_create_im2col"):
            self._tensor_map(arguments, node, is_tiled=name.endswith("tiled"))
        elif name == "__tvm_cuda_stream_set_access_policy_window" and len(arguments) == 3:
            if L2_WINDOW not in self.support:
                self.declarations.append("  orchestrator_l2_hint l2_hint = {};")
            self.support |= dict.fromkeys([LAUNCH, L2_WINDOW])
            self._window = "&l2_hint.window"
            self.line(f"if (l2_hint.set({', '.join(map(self.expression, arguments))}, stream)) return -1;")
        elif name == "__tvm_cuda_stream_reset_access_policy_window" and L2_WINDOW in self.support and not arguments:
            self.line("l2_hint.reset();")
        else:
            super().call_runtime(name, arguments, node)

    def _tensor_map(self, arguments: list[Any], node: Any, is_tiled: bool) -> None:
        self.support |= dict.fromkeys([LAUNCH, TENSOR_MAP])
        rank = int(arguments[2].value)
        if len(arguments) != (8 + 4 * rank if is_tiled else 6 + 5 * rank):
            raise self.unknown("a tensor map of an unknown form", node)
        values = iter(self.sizes(arguments, "a tensor map's size or stride"))
        place, dtype, _, address = islice(values, 4)
        arrays = [("cuuint64_t", "sizes", rank), ("cuuint64_t", "strides", rank)]
        arrays += [("cuuint32_t", "box", rank)] * is_tiled + [("cuuint32_t", "steps", rank)]
        arrays += [] if is_tiled else [("int", "lower", rank - 2), ("int", "upper", rank - 2), ("cuuint32_t", "box", 2)]
        function = "cuTensorMapEncodeTiled" if is_tiled else "cuTensorMapEncodeIm2col"
        with self.block():
            self.line(f'static auto encode = (decltype({function}) *)orchestrator_driver_function("{function}");')
            for c_type, name, count in arrays:
                self.line(
                    f"const {c_type} {name}[] = {{{', '.join(f'({c_type}){each}' for each in islice(values, count))}}};"
                )
            # The IR has the first axis's stride too, and an im2col box as pixels and then channels.
            passed = [
                c_string(self.kernel),
                place,
                f"(CUtensorMapDataType){dtype}",
                str(rank),
                address,
                "sizes",
                "strides + 1",
            ]
            passed += ["box" if is_tiled else "lower, upper, box[1], box[0]", "steps"]
            passed += [f"({c_type}){value}" for c_type, value in zip(_MAP_OPTIONS, values)]
            self.line(f"if (orchestrator_encode(encode, {', '.join(passed)})) return -1;")


def _arch() -> str:
    target = settings().target
    return target["arch"] if isinstance(target, dict) else target


def lower(kernel: JitFunction, chosen: Lowering) -> Lowered:
    lowered = lower_and_launch(kernel, chosen, CudaLauncher, shlex.split)
    prelude = _FLOAT4_FOR_THE_HOST if "<tl_templates/cuda/cuda_fp4.h>" in lowered.source else ""
    if "fp8_e" in lowered.source and _FLOAT8 not in lowered.source:  # only the entry names the type
        prelude += f"#include {_FLOAT8}\n"
    return lowered._replace(source=prelude + lowered.source)
