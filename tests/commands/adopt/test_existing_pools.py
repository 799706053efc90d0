"""Pools made by hand, beside new ones, and the way from each weaker promise back to a whole one."""

import os
import random
import re

import pytest

from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.placement.placer import Placer
from tests.support.fleets import KINDS, MACHINES, SMALL_GPU, assessed, fleet, random_fleet

SEEDS = int(os.environ.get("FLEET_SEEDS", "4"))


def weaker(data):
    findings = assessed(data).findings
    assert [one for one in findings if one.severity == "error"] == []
    return [one for one in findings if one.id == "existing-pool-weaker"]


def follow(fix, pool):
    """Whether the fix named anything that the pool lacked."""
    labels = dict(re.findall(r"the label (\S+)=([\w.-]*\w)", fix))
    taints = re.findall(r"the taint (\S+:NoSchedule)", fix)
    before = dict(pool)
    pool["labels"] = pool.get("labels", {}) | labels
    pool["taints"] = list(dict.fromkeys([*pool.get("taints", ()), *taints]))
    return (pool["labels"], pool["taints"]) != (before.get("labels", {}), before.get("taints", []))


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("minor", [34, 36])
@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_adding_what_each_warning_names_ends_them_all(kind, major, minor, seed):
    data, rng = random_fleet(f"{seed} {minor}", kind, major, minor=minor), random.Random(seed)
    for position, (name, pool) in enumerate(data["pools"].items()):
        if position == 0 or rng.random() < 0.6:
            pool["existing"] = f"old-{name}"
    if kind == "gke" and seed % 2 and not any("time_slices" in pool for pool in data["pools"].values()):
        data["cluster"]["accelerator_label"] = "cloud.google.com/gke-accelerator"
    while warnings := weaker(data):
        followed = [follow(one.fix, data["pools"][one.pool]) for one in warnings]
        assert any(followed), "\n".join(map(str, warnings))
    assert weaker(data) == []


@pytest.mark.parametrize("kind", KINDS)
def test_old_and_new_pools_share_the_work_until_the_old_one_drains(kind):
    cpu, small, large, _ = MACHINES[kind]
    old = {"existing": "legacy", "machine": small, "taints": ["gpu=true:NoSchedule"]}
    pools = {"cpu": {"machine": cpu, "max": 2}, "old": old, "new": {"machine": large, "max": 2}}
    data = fleet(kind, pools=pools)
    while warnings := weaker(data):
        assert any([follow(one.fix, old) for one in warnings])  # noqa: C419
    assessment = assessed(data)
    assert [pool.name for pool in assessment.plan.created_pools] == ["cpu", "new"]

    def places(gpus):
        task = Task(TaskResources(gpus=gpus), accelerator=SMALL_GPU[kind])
        return Placer(assessed(data).plan.installation).place(task).eligible

    assert (places(1), places(4)) == (("old",), ("new",))
    old["draining"] = True
    assert (weaker(data), places(1)) == ([], ("new",))


def test_a_draining_pool_with_no_taint_of_its_own_needs_the_fleets():
    old = {"existing": "legacy", "machine": "n2-standard-8", "draining": True}
    data = fleet(pools={"old": old, "new": {"machine": "n2-standard-8", "max": 2}})
    (warning,) = (one for one in weaker(data) if "`draining: true`" in one.message)
    follow(warning.fix, old)
    assert old["taints"] == ["flyte-fleet/draining=true:NoSchedule"]
    assert Placer(assessed(data).plan.installation).place(Task()).eligible == ("new",)
