"""Two stacks on one cluster, and a change of the way into it, under the real engine."""

import pytest

from tests.support.engine import STACK, Project
from tests.support.stacks import CPU, stack

pytestmark = pytest.mark.slow


def fleet(pool, context="old"):
    pools = {"cpu": None, "gpu": None, pool: {"machine": CPU["gke"], "max": 2}}
    cluster = {"version": "1.33", "context": context}
    return stack("gke", deploy="pools", cluster=cluster, pools=pools, flyte={"default_accelerator": None})


def test_a_claim_refuses_a_second_fleet_survives_a_rename_and_ends_with_its_stack(tmp_path):
    # The two stacks even have the same name, in different backends.
    first, second = Project(tmp_path / "first", fleet("a")), Project(tmp_path / "second", fleet("b"))
    second.share_cloud(first)
    first.up()

    refusal = second.up(succeeds=False).text
    assert "Traceback" not in refusal
    assert f"[cluster-taken] the stack organization/flyte-fleet/{STACK} has a fleet" in refusal
    assert list(first.cloud.pools()) == ["a"]

    # The old context goes at the same time, so this is also the runbook's way to change one.
    first.configure(fleet("a", context="new"))
    first.cloud.keep_contexts("new")
    first.pulumi("stack", "rename", "renamed")
    assert "unreachable cluster" in first.up(succeeds=False).text
    renamed = first.up("--refresh=false")
    assert "[cluster-" not in renamed.text
    assert {step.op for step in renamed.changes} == {"update"}
    assert first.cloud.claimant() == "organization/flyte-fleet/renamed::fleet"

    first.destroy()
    first.cloud.keep_contexts("old")
    second.up()
    assert list(first.cloud.pools()) == ["b"]
