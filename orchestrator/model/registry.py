"""registry.json, to and from the model. Its format is described in docs/output.md, and released keys never change."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..base.typed_json import Json, from_json, to_json
from .kernel import Files, Kernel, Target, Variant
from .signature import Entry, FunctionParameter, Interface
from .values import scalar_for

FORMAT = 1
_OF_TARGET = ("toolchain", "arch", "device", "symbol_prefix")


class Registry(NamedTuple):
    """Paths are relative to the folder of its file."""

    target: Target
    kernels: list[Kernel]
    archive: str
    header: str

    def moved(self, new_place: Callable[[str], str]) -> Registry:
        """Returns the registry with the variants' files in other places."""

        def move(variant: Variant) -> Variant:
            further = list(filter(None, map(new_place, variant.further_sources)))
            archs = {arch: files.moved(new_place) for arch, files in variant.archs.items()}
            return variant._replace(files=variant.files.moved(new_place), further_sources=further, archs=archs)

        return self._replace(kernels=[each._replace(variants=list(map(move, each.variants))) for each in self.kernels])

    def document(self) -> Json:
        by_id = sorted((kernel for kernel in self.kernels if kernel.device_only), key=lambda each: each.func_id or 0)
        return {
            "format": FORMAT,
            "library": self.target.library,
            "target": self.target.name,
            **{key: getattr(self.target, key) for key in _OF_TARGET},
            **({"archs": list(self.target.archs)} if self.target.archs else {}),
            "archive": self.archive,
            "header": self.header,
            "kernels": {kernel.key: _write_kernel(kernel) for kernel in self.kernels},
            "device_kernels": [
                {
                    "func_id": each.func_id,
                    "kernel": each.key,
                    "core": each.core,
                    "binary": each.variants[0].files.binary,
                }
                for each in by_id
            ],
        }

    def text(self) -> str:
        return json.dumps(self.document(), indent=1) + "\n"


def parse_registry(document: Any) -> Registry | None:
    """Returns None if it is damaged, or in a later format."""
    try:
        target = from_json(Target, document | {"name": document["target"]})
        kernels = [_parse_kernel(key, kernel, target) for key, kernel in document["kernels"].items()]
        registry = Registry(target, kernels, document["archive"], document["header"])
        return registry if document["format"] == FORMAT else None
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def _write_kernel(kernel: Kernel) -> Json:
    return {
        "kernel_name": kernel.kernel_name,
        "family": kernel.family,
        "entry_macro": None if kernel.device_only else kernel.entry_macro,
        "find_macro": kernel.find_macro if kernel.is_looked_up else None,
        "find_symbol": f"{kernel.stem}_find" if kernel.is_looked_up else None,
        "variants_symbol": f"{kernel.stem}_variants" if kernel.is_looked_up else None,
        "func_id": kernel.func_id,
        "core": kernel.core,
        "dispatch": [to_json(key) | _default_of(key.name, kernel) for key in kernel.dispatch],
        **({"read_from": dict(kernel.read_from)} if kernel.read_from else {}),
        **({"placed": dict(kernel.placed)} if kernel.placed else {}),
        **({} if kernel.has_lookup else {"has_lookup": False}),
        "signature": to_json(kernel.signature),
        "variants": list(map(_write_variant, kernel.variants)),
    }


def _default_of(name: str, kernel: Kernel) -> Json:
    default = kernel.function_parameters(kernel.variants[0]).get(name, FunctionParameter(name)).default
    return {} if default is None else {"default": json.loads(default, parse_constant=lambda text: str(float(text)))}


def _write_variant(variant: Variant) -> Json:
    return {
        "key": variant.key,
        "params": {name: strict_number(value) for name, value in variant.values.items()},
        "symbol": None if variant.files.binary else variant.symbol,
        "last_error_symbol": variant.last_error_symbol,
        "signature": to_json(variant.interface and variant.interface.signature),
        "files": _write_files(variant.files),
        **({"archs": {arch: _write_files(files) for arch, files in variant.archs.items()}} if variant.archs else {}),
        **({"further_sources": list(variant.further_sources)} if variant.further_sources else {}),
        **({"exports": to_json(variant.exports)} if variant.exports else {}),
    }


def _write_files(files: Files) -> Json:
    return {kind: path for kind, path in files._asdict().items() if path}


def _parse_kernel(key: str, written: Json, target: Target) -> Kernel:
    stem = target.symbol_prefix + written["kernel_name"]
    variants = [
        Variant(
            each["key"],
            {name: scalar_for(value) for name, value in each["params"].items()},
            (each["symbol"] or stem).removesuffix("_call"),
            from_json(Files, each["files"]),
            interface=_parse_interface(from_json(Entry, each | {"symbol": ""})),
            archs={arch: from_json(Files, files) for arch, files in each.get("archs", {}).items()},
        )
        for each in written["variants"]
    ]
    given = {name: value for name, value in written.items() if value is not None}
    kernel = from_json(Kernel, given | {"key": key, "stem": stem, "variants": []})
    return kernel._replace(variants=variants, device_only=bool(variants[0].files.binary))


def _parse_interface(entry: Entry) -> Interface:
    exports = {name: export.signature for name, export in entry.exports.items()}
    return Interface(entry.signature, bool(entry.last_error_symbol), [], exports)


def strict_number(value: object) -> object:
    """JSON has no NaN, infinity or complex number, so those become text."""
    is_foreign = isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value))
    return str(value) if is_foreign else value


def registry_of(target: Target, kernels: list[Kernel]) -> Registry:
    """Returns the registry as it stands in the target's folder."""
    registry = Registry(target, kernels, f"lib{target.library}.a", f"include/{target.library}.h")
    return registry.moved(lambda path: path.removeprefix(f"{target.name}/"))
