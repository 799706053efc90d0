"""`flyte-fleet schema`."""

from __future__ import annotations

import json


def schema() -> None:
    """Print the JSON Schema of a stack file, for your editor."""
    from flyte_fleet.spec.schema import stack_schema

    print(json.dumps(stack_schema(), indent=2))
