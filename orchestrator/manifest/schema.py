"""The manifest's JSON Schema, for editors."""

import json
from collections.abc import Iterable

from pydantic.json_schema import GenerateJsonSchema

from ..base.typed_json import Json
from .fields import NAME_PATTERN
from .keys import Included, Manifest


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def json_schema(toolchains: Iterable[str], included: bool = False) -> Json:
    """Returns the schema of kernels.yaml, or of a manifest that it includes."""
    schema = (Included if included else Manifest).model_json_schema(schema_generator=_WithoutTitles)
    # What project.py checks outside the model.
    schema["patternProperties"] = {"^x-": {"description": "A place for anchors."}}
    for section in {"targets", "kernels"} & set(schema["properties"]):
        schema["properties"][section]["propertyNames"] = {"pattern": f"^{NAME_PATTERN}$"}
    if not included:
        schema["anyOf"] = [{"required": ["kernels"]}, {"required": ["include"]}]
        schema["$defs"]["Target"]["properties"]["toolchain"]["enum"] = sorted(toolchains)
        schema["$defs"]["Chip"]["patternProperties"] = {"^sm_": {"$ref": "#/$defs/Chip"}}
    return {"$schema": _WithoutTitles.schema_dialect, **schema}


def schema_text(toolchains: Iterable[str], included: bool = False) -> str:
    return json.dumps(json_schema(toolchains, included), indent=1) + "\n"
