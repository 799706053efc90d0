"""The JSON Schema of a stack file, for editors."""

from __future__ import annotations

from typing import Any

from flyte_fleet.documents.document import Json
from flyte_fleet.spec.model import FleetSpec
from flyte_fleet.spec.stack import NAMESPACE

_REQUIRED = {"ClusterSpec": ["kind", "version"], "FlyteSpec": ["version"], "ShapeSpec": ["cpu", "memory"]}


def stack_schema() -> Json:
    fleet = _tidied(FleetSpec.model_json_schema())
    for name, keys in _REQUIRED.items():
        fleet["$defs"][name]["required"] = keys
    config = {
        "type": "object",
        "properties": {f"{NAMESPACE}:{key}": schema for key, schema in fleet["properties"].items()},
        # The providers' and the program's own keys are none of the fleet's business.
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
    """Without pydantic's made-up titles, and without null among the completions."""
    if isinstance(schema, list):
        return [_tidied(item) for item in schema if item != {"type": "null"}]
    if not isinstance(schema, dict):
        return schema
    tidy = {key: _tidied(item) for key, item in schema.items() if key != "title" and item is not None}
    if len(tidy.get("anyOf", ())) == 1:
        tidy |= tidy.pop("anyOf")[0]
    return tidy
