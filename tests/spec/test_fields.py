"""What is derived from the fields of the stack file's model."""

import re
from pathlib import Path

from flyte_fleet.spec.model import FleetSpec
from flyte_fleet.spec.schema import stack_schema

SECTIONS = {"`cluster`": ("cluster",), "A pool": ("pools", "any"), "`flyte`": ("flyte",)}


def test_the_keys_that_may_be_secret_are_those_in_the_manual():
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    for title, path in SECTIONS.items():
        [row] = re.findall(rf"^\| {title} \| (.*)", page, re.MULTILINE)
        keys = FleetSpec.known_keys()[path[0]].model.known_keys()
        assert {key for key in keys if FleetSpec.may_be_secret((*path, key))} == set(re.findall(r"`(\w+)`", row))


def test_a_name_that_the_user_chose_is_not_taken_for_a_key():
    assert FleetSpec.may_be_secret(("pools", "max", "overrides", "a", 0))
    for path in (("pools", "subnets"), ("pools", "a", "labels", "subnets"), ("flyte", "values", "secret_values"), ()):
        assert not FleetSpec.may_be_secret(path)


def test_the_schema_requires_and_describes_what_the_fields_do():
    models = stack_schema()["$defs"]
    required = {name: model["required"] for name, model in models.items() if "required" in model}
    assert required == {"ClusterSpec": ["kind", "version"], "FlyteSpec": ["version"], "ShapeSpec": ["cpu", "memory"]}
    assert all(key["description"] for model in models.values() for key in model["properties"].values())
