"""docs/manifest-reference.md, from the same model as validation and the schema."""

import json
from collections.abc import Iterable

from ..base.typed_json import Json
from .schema import json_schema

_OPENING = """\
# Manifest reference

<!-- Made from orchestrator/manifest/keys.py by `orchestrate schema --markdown`; do not edit. -->

Every key of `kernels.yaml`. A path is relative to the file that it is written in. `orchestrate schema` prints the same
as a JSON Schema, and `orchestrate schema --included` that of an included manifest. An editor with the YAML language
server uses one when the manifest starts with `# yaml-language-server: $schema=kernels.schema.json`.
"""
_TYPE_NAMES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "`true`, `false`"}
_TYPE_NAMES |= {"array": "list", "object": "mapping"}


def reference_page(toolchains: Iterable[str]) -> str:
    schema = json_schema(toolchains)
    included = ", ".join(f"`{key}`" for key in json_schema((), included=True)["properties"])
    models = schema["$defs"]
    sections = [
        ("Top level", f"An included manifest may have only {included}. Keys that start with `x-` are ignored.", schema),
        ("A target", models["Target"]["description"], models["Target"]),
        ("A kernel", models["KernelSpec"]["description"], models["KernelSpec"]),
        ("A chip", models["Chip"]["description"], models["Chip"]),
        ("torch", models["Torch"]["description"], models["Torch"]),
        ("compile_args", models["CompileArgs"]["description"], models["CompileArgs"]),
        ("A range", models["Range"]["description"], models["Range"]),
    ]
    return "\n".join([_OPENING, *(f"## {title}\n\n{text}\n\n{_table(model)}" for title, text, model in sections)])


def _table(model: Json) -> str:
    rows = [["Key", "Takes", "Default", "Meaning"], ["---"] * 4]
    for key, field in model["properties"].items():
        default = field.get("default")
        shown = "" if default in (None, [], {}, "") else f"`{json.dumps(default).strip(chr(34))}`"
        shown = "required" if key in model.get("required", []) else shown
        rows.append([f"`{key}`", ", ".join(dict.fromkeys(_kinds(field))), shown, field["description"]])
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in rows)


def _kinds(field: Json) -> list[str]:
    if "anyOf" in field:
        return [kind for choice in field["anyOf"] for kind in _kinds(choice)]
    if "enum" in field or "const" in field:
        return [f"`{json.dumps(value).strip(chr(34))}`" for value in field.get("enum") or [field["const"]]]
    types = field.get("type", "object")
    return [_TYPE_NAMES[name] for name in ([types] if isinstance(types, str) else types) if name != "null"]
