"""Edits of a running fleet, under the real engine."""

import pytest

from flyte_fleet.plan.provisioners.node_group import NodeGroupProvisioner
from tests.support.engine import Project
from tests.support.fake_cloud import POOL_TYPES, RELEASE
from tests.support.stacks import CPU, KINDS, LARGER_CPU, stack

pytestmark = pytest.mark.slow

IN_PLACE_OVERRIDE = {
    "gke": {"management": {"autoRepair": False}},
    "eks": {"tags": {"a": "b"}},
    "aks": {"tags": {"a": "b"}},
}
REPLACING_OVERRIDE = {"gke": {"max_pods_per_node": 64}, "eks": {"version": "1.36"}, "aks": {"maxPods": 64}}


def predicted(before, after):
    """What the pure functions say that the engine will do."""

    def fields(plan, of):
        return {pool.name: of(pool, plan.declaration) for pool in plan.created_pools}

    changes = {}
    provisioner = NodeGroupProvisioner()
    for of, change in ((provisioner.updating_fields, "updated"), (provisioner.replacing_fields, "replaced")):
        old, new = fields(before, of), fields(after, of)
        changes |= {name: change for name in old.keys() & new.keys() if old[name] != new[name]}
    return changes | dict.fromkeys(new.keys() - old.keys(), "added") | dict.fromkeys(old.keys() - new.keys(), "removed")


@pytest.mark.parametrize("kind", KINDS)
def test_each_edit_touches_its_own_pool_and_a_replacement_comes_first(tmp_path, kind):
    edits = {
        "machine": ({"machine": LARGER_CPU[kind]}, "replaced"),
        "disk": ({"disk_gb": 300}, "replaced"),
        "evicts": ({"taints": ["a=b:NoExecute"]}, "replaced"),
        "spot": ({"spot": True}, "replaced"),
        "fixed": ({"overrides": REPLACING_OVERRIDE[kind]}, "replaced"),
        "tuned": ({"overrides": IN_PLACE_OVERRIDE[kind]}, "updated"),
        "marked": ({"taints": ["a=b:NoSchedule"], "labels": {"c": "d"}}, "updated"),
        "sized": ({"max": 9}, "updated"),
        "same": ({"disk_gb": 100, "protect": True}, None),
    }
    base = {"machine": CPU[kind], "max": 4}
    project = Project(tmp_path, stack(kind, deploy="pools", pools=dict.fromkeys([*edits, "gone"], base)))
    project.up()
    before = project.assessment().plan
    project.cloud.scale("sized", 3)
    project.cloud.take_calls()
    pools = {name: base | edit for name, (edit, _) in edits.items()} | {"new": base}
    project.configure(stack(kind, deploy="pools", pools=pools))

    run = project.up()

    expected = {name: change for name, (_, change) in edits.items() if change} | {"new": "added", "gone": "removed"}
    assert run.pool_changes() == expected == predicted(before, project.assessment().plan)
    actions = [action for action, type_, _ in project.cloud.take_calls() if type_ in POOL_TYPES and action != "update"]
    assert actions == ["create"] * 6 + ["delete"] * 6
    assert project.cloud.pools()["sized"]["nodes"] == 3


def test_protect_stops_a_replacement_and_a_removal(tmp_path):
    project = Project(tmp_path, stack("gke", pools={"gpu": {"protect": True}}))
    project.up()
    kept = project.cloud.pools()["gpu"]

    # GKE would make this change in place, and recreate every node.
    project.configure(stack("gke", pools={"gpu": {"protect": True, "disk_gb": 500}}))
    assert "protect" in project.up(succeeds=False).messages("error")
    project.configure(stack("gke", pools={"gpu": None}, flyte={"default_accelerator": None}))
    assert "protect" in project.up(succeeds=False).messages("error")

    assert project.cloud.pools()["gpu"] == kept


def test_eks_sizes_follow_the_live_count_even_without_a_refresh(tmp_path):
    names = ("raised", "lowered", "widened", "moved")
    base = {"machine": CPU["eks"], "max": 8}
    project = Project(tmp_path, stack("eks", deploy="pools", pools=dict.fromkeys(names, base)), refresh=False)
    project.up()
    for name in names[:3]:
        project.cloud.scale(name, 3)
    edits = ({"min": 5}, {"max": 2}, {"max": 20}, {"min": 2, "disk_gb": 300})
    project.configure(stack("eks", deploy="pools", pools={n: base | e for n, e in zip(names, edits, strict=True)}))

    run = project.up()

    pools = project.cloud.pools()
    assert [pools[name]["nodes"] for name in names] == [5, 3, 3, 2]
    assert [pools[name]["inputs"]["scalingConfig"]["maxSize"] for name in names] == [8, 3, 20, 8]
    assert "The pool lowered has 3 nodes" in run.messages("warning")


def test_a_failed_pool_holds_back_the_release_and_the_next_up_finishes(tmp_path):
    project = Project(tmp_path, stack("gke"))
    project.cloud.fail_once("create", "::fleet-gpu")

    project.up(succeeds=False)
    assert (list(project.cloud.pools()), project.cloud.objects(RELEASE)) == (["cpu"], [])

    assert project.up().pool_changes() == {"gpu": "added"}
    assert len(project.cloud.objects(RELEASE)) == 1

    # Another way into the same cluster.
    project.configure(stack("gke", cluster={"context": "other"}))
    assert [(step.op, step.type) for step in project.up().changes] == [("update", "pulumi:providers:kubernetes")]
