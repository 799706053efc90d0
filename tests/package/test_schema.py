import json
from importlib.resources import files
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from flyte_fleet.spec.schema import stack_schema
from tests.support.fleets import KINDS, fleet, random_fleet

ROOT = Path(__file__).parents[2]
VALIDATOR = Draft202012Validator(stack_schema())


def as_stack(data):
    return {"config": {"gcp:project": "ml", **{f"flyte-fleet:{key}": value for key, value in data.items()}}}


def test_the_shipped_file_is_current():
    Draft202012Validator.check_schema(stack_schema())
    assert json.loads((files("flyte_fleet") / "stack.schema.json").read_text()) == stack_schema(), "Run `make format`."


def test_sound_stacks_are_valid():
    shipped = [yaml.safe_load(path.read_text()) for path in ROOT.glob("stacks/Pulumi.*.yaml")]
    for stack in (*shipped, *(as_stack(random_fleet(seed, kind, 1)) for seed in range(20) for kind in KINDS)):
        VALIDATOR.validate(stack)


@pytest.mark.parametrize(
    "data",
    [
        fleet(pool={}),
        fleet(deploy="some"),
        fleet(cluster={"kind": "gcp"}),
        fleet(pools={"a": {"machine": "x", "mxa": 1}}),
        fleet(pools={"a": {"machine": "x", "max": -1}}),
        fleet() | {"flyte": {}},
    ],
)
def test_slips_are_not(data):
    assert not VALIDATOR.is_valid(as_stack(data))
