"""registry.json. Its format is described in docs/output.md, and released keys never change."""

from __future__ import annotations

import math
import os
from typing import Any

from ..steps.schema import Json

FORMAT = 1


def registry_of(target: Json, kernels: list[Json]) -> Json:
    library = target["library"]
    return {
        "format": FORMAT,
        "library": library,
        "target": target["name"],
        "toolchain": target["toolchain"],
        "arch": target["arch"],
        "device": target["device"],
        "symbol_prefix": target["symbol_prefix"],
        "archive": f"lib{library}.a",
        "header": f"include/{library}.h",
        "kernels": {kernel["key"]: _kernel(kernel, target["name"]) for kernel in kernels},
        "device_kernels": [
            {
                "func_id": kernel["func_id"],
                "kernel": kernel["key"],
                "core": kernel["core"],
                "binary": os.path.relpath(kernel["variants"][0]["files"]["binary"], target["name"]),
            }
            for kernel in sorted((k for k in kernels if k["device_only"]), key=lambda kernel: kernel["func_id"])
        ],
    }


def _kernel(kernel: Json, folder: str) -> Json:
    family = kernel["family"]
    return {
        "kernel_name": kernel["kernel_name"],
        "family": family,
        "entry_macro": None if kernel["device_only"] else kernel["entry_macro"],
        "find_macro": kernel["find_macro"] if family else None,
        "find_symbol": f"{kernel['stem']}_find" if family else None,
        "variants_symbol": f"{kernel['stem']}_variants" if family else None,
        "func_id": kernel["func_id"],
        "core": kernel["core"],
        "dispatch": kernel["dispatch"],
        "signature": kernel["signature"],
        "variants": [_variant(variant, folder) for variant in kernel["variants"]],
    }


def _variant(variant: Json, folder: str) -> Json:
    return {
        "key": variant["key"],
        "params": {name: _strict_json(value) for name, value in variant["params"].items()},
        "symbol": None if "binary" in variant["files"] else f"{variant['stem']}_call",
        "last_error_symbol": f"{variant['stem']}_last_error" if variant["has_last_error"] else None,
        "signature": variant["signature"],
        "files": {name: os.path.relpath(path, folder) for name, path in variant["files"].items()},
    }


def _strict_json(value: Any) -> Any:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
