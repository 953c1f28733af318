"""Turns what Triton compiled into a launch: its parameters in their order, and its settings."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any

from ...base.errors import KeyedError, StepError
from ..binaries import Binary, Scratch, TensorMap, Value
from .arguments import Arguments, Expression
from .compiling import Compiled, drivers_dtype
from .entry import c_name
from .types import SCALARS
from .writes import Use

_MAP_BYTES, _MOST_SCRATCH_ALIGNMENT, _MOST_TENSOR_MEMORY, _MOST_THREADS = 128, 256, 512, 1024
_BYTES = {"bool": 1, "float": 4, "double": 8, "const void *": 8}
_BYTES |= {f"{sign}int{bits}_t": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)}
_MAP_KEYS = {"swizzle", "elem_size", "elem_type", "block_size"}
# The JIT rounds a number to fp16, but cuts it off for bf16.
_HALVES = {
    "fp16": "__builtin_bit_cast(uint16_t, (_Float16)(double)({}))",
    "bf16": "(uint16_t)(__builtin_bit_cast(uint32_t, (float)({})) >> 16)",
}


class FormLaunch:
    """`in_c` gives a size expression as C, which fails the call unless the size fits that many bits."""

    def __init__(
        self, arguments: Arguments, values: dict[str, Any], compiled: Compiled, in_c: Callable[[Expression, int], str]
    ) -> None:
        self._arguments, self._values, self._compiled, self._in_c = arguments, values, compiled, in_c
        self._maps = iter(getattr(compiled.metadata, "tensordesc_meta", None) or ())
        self.uses: dict[str, Use] = {}
        metadata, passed = compiled.metadata, list[Value | TensorMap | Scratch]()
        self._check(metadata)
        for name, kind in compiled.signature.items():
            if kind != "constexpr":
                self.uses[name] = compiled.uses[len(passed)] if len(passed) < len(compiled.uses) else Use()
                passed += self._passed_for(name, kind)
        passed += [Scratch(metadata.global_scratch_size), Scratch(0)]
        sizes = [
            _BYTES[e.c_type] if isinstance(e, Value) else 8 if isinstance(e, Scratch) else _MAP_BYTES for e in passed
        ]
        if sizes != compiled.parameter_bytes or len(compiled.uses) not in (0, len(passed) - 2):
            raise self._unknown(f"parameters of {compiled.parameter_bytes} bytes, where its arguments give {sizes}")
        settings = metadata.shared, metadata.num_ctas, metadata.launch_pdl, metadata.launch_cooperative_grid
        self.binary = Binary(compiled.image, metadata.name, passed, metadata.num_warps * metadata.warp_size, *settings)

    def _unknown(self, construct: str) -> StepError:
        version = sys.modules["triton"].__version__
        return StepError(
            f"{self._arguments.kernel} has {construct}, which this release cannot launch (Triton {version})"
        )

    def _check(self, metadata: Any) -> None:
        if metadata.num_warps * metadata.warp_size > _MOST_THREADS:
            cause = (
                f"{self._arguments.kernel} needs {metadata.num_warps} warps, and a block has {_MOST_THREADS} threads"
            )
            raise StepError(f"{cause} at most; lower `num_warps`")
        if metadata.instrumentation_mode or metadata.profile_scratch_size:
            raise self._unknown(f"instrumentation ({metadata.instrumentation_mode or 'of a profiler'})")
        if metadata.global_scratch_size and metadata.global_scratch_align > _MOST_SCRATCH_ALIGNMENT:
            raise self._unknown(f"scratch memory that is aligned to {metadata.global_scratch_align} bytes")
        if (getattr(metadata, "tmem_size", 0) or 0) > _MOST_TENSOR_MEMORY:
            raise self._unknown(f"{metadata.tmem_size} columns of tensor memory")

    def _passed_for(self, name: str, kind: Any) -> Iterator[Value | TensorMap]:
        if not isinstance(kind, str):
            if set(kind) - {"constexpr"}:
                raise self._unknown(f"the tuple '{name}' as a run-time argument")
        elif kind.startswith("tensordesc"):
            yield from self._descriptor(name)
        elif kind.startswith("*"):
            yield Value("const void *", c_name(name))
        else:
            kind = "u1" if kind == "i1" else kind
            given = c_name(name) if name in self._arguments.types else _literal(self._values[name])
            yield Value("uint16_t", _HALVES[kind].format(given)) if kind in _HALVES else Value(SCALARS[kind], given)

    def _descriptor(self, name: str) -> Iterator[Value | TensorMap]:
        layout = self._arguments.layout(name, self._values)
        assert layout
        sizes, steps = layout
        steps = steps or [" * ".join(f"({each})" for each in sizes[axis + 1 :]) or 1 for axis in range(len(sizes))]
        if steps[-1] != 1:
            raise KeyedError(f"the last stride of the descriptor '{name}' must be 1", "shapes", name)
        shape, strides = [self._in_c(each, 31) for each in sizes], [self._in_c(each, 63) for each in steps]
        pads_with_nan = self._values[name].padding == "nan"
        if (described := next(self._maps, None)) is None:  # Before Hopper, Triton makes plain loads of it.
            yield Value("const void *", c_name(name))
            yield from (Value("int64_t", each) for each in [*shape, *strides])
            yield Value("bool", _literal(pads_with_nan))
            if hasattr(self._values[name].__class__, "round_f32_to_tf32"):
                yield Value("bool", "false")
        else:
            for key in (key for key, value in described.items() if value and key not in _MAP_KEYS):
                raise self._unknown(f"the descriptor '{name}' with {key}")
            typed = drivers_dtype(described["elem_type"]), described["elem_size"]
            yield TensorMap(
                c_name(name), *typed, shape, strides, described["block_size"], described["swizzle"], pads_with_nan
            )
        yield from (Value("int32_t", each) for each in shape)
        yield from (Value("int64_t", each) for each in strides)


def _literal(value: Any) -> str:
    if isinstance(value, float):
        return {"inf": "__builtin_inf()", "-inf": "-__builtin_inf()", "nan": '__builtin_nan("")'}.get(
            str(value), value.hex()
        )
    return f"{int(value) % 2**64}ull"
