"""The JSON Schema of a stack file, for editors."""

from __future__ import annotations

from typing import Any

from flyte_fleet.documents.document import Json
from flyte_fleet.spec.model import FleetSpec
from flyte_fleet.spec.stack import NAMESPACE


def stack_schema() -> Json:
    """Return the schema. No top-level key is required, since Pulumi may get it from outside the file."""
    fleet = _tidied(FleetSpec.model_json_schema())
    for model in FleetSpec.nested_models():
        if required := [name for name, key in model.known_keys().items() if key.is_required]:
            fleet["$defs"][model.__name__]["required"] = required
    config = {
        "type": "object",
        "properties": {f"{NAMESPACE}:{key}": schema for key, schema in fleet["properties"].items()},
        # Keys of other namespaces belong to the providers or the program, and may hold anything.
        "patternProperties": {f"^(?!{NAMESPACE}:)": {}},
        "additionalProperties": False,
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A Pulumi stack file with {NAMESPACE} config",
        "type": "object",
        "properties": {"config": config},
        "$defs": fleet["$defs"],
    }


def _tidied(schema: Any) -> Any:
    """Drop the titles that pydantic generates, and null, which editors would offer as a completion."""
    if isinstance(schema, list):
        return [_tidied(item) for item in schema if item != {"type": "null"}]
    if not isinstance(schema, dict):
        return schema
    tidy = {key: _tidied(item) for key, item in schema.items() if key != "title" and item is not None}
    if len(tidy.get("anyOf", ())) == 1:
        tidy |= tidy.pop("anyOf")[0]
    return tidy
