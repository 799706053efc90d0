"""`flyte-fleet schema`."""

from __future__ import annotations

import json

from flyte_fleet.commands.output.streams import write_output


def schema() -> None:
    """Print the JSON Schema of a stack file, for your editor.

    Example:
        flyte-fleet schema > stack.schema.json
    """
    from flyte_fleet.spec.schema import stack_schema

    write_output(json.dumps(stack_schema(), indent=2) + "\n")
