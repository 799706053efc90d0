"""`doctor` applies the routing policy that it finds among the manifests, whichever release deployed it."""

import json

import pytest
import yaml

from tests.commands.adopt.support import run
from tests.commands.doctor.test_fleets import ROOT
from tests.support.jobs import released_policy


@pytest.mark.parametrize("stack", ["gcp-prod", "gcp-autopilot"])
def test_the_policy_of_the_first_release_is_recognised(stack, tmp_path):
    assert run("render", ROOT / "stacks" / f"Pulumi.{stack}.yaml", "--out", tmp_path).exit_code == 0
    rendered = list(yaml.safe_load_all((tmp_path / "manifests.yaml").read_text()))
    others = [one for one in rendered if not one["kind"].startswith("MutatingAdmissionPolicy")]
    (tmp_path / "task.yaml").write_text("gpus: 1")

    def outcome(manifests):
        (tmp_path / "live.yaml").write_text(yaml.safe_dump_all(manifests))
        files = {"values": "values", "nodes": "nodes", "manifests": "live", "task": "task"}
        options = [word for flag, name in files.items() for word in (f"--{flag}", tmp_path / f"{name}.yaml")]
        report = json.loads(run("doctor", *options, "--flyte-version", "1.16.8", "--format", "json").stdout)
        return report["eligible"], report["placement"][0]["runs_on"]

    released = released_policy(stack)
    routed = outcome(others + released)
    assert routed == outcome(rendered)
    assert routed != outcome(others)
    # A policy of that name with another program is not assumed to route.
    released[0]["spec"]["mutations"][0]["jsonPatch"]["expression"] = "[]"
    assert outcome(others + released) == outcome(others)
