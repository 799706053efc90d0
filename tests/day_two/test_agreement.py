"""`diff` against the real engine: for each change, the same pools created, updated, replaced and deleted."""

import pytest

from flyte_fleet.commands.diff.compare import compare
from flyte_fleet.commands.diff.loading import sides_of_files
from flyte_fleet.flyte.values import merge_values
from tests.support.engine import Project
from tests.support.fake_cloud import POOL_TYPES, RELEASE
from tests.support.fleets import ZONES
from tests.support.stacks import A100, CPU, GPU, KINDS, LARGER_CPU, ROLE, stack

pytestmark = pytest.mark.slow

RESERVATION = {"gke": "held", "eks": "cr-0a1b2c3d4e5f60718", "aks": "/subscriptions/s/groups/held"}


def edits(kind):
    """By pool: what it starts as, beside a small CPU pool's keys, its edit, and what that should do."""
    gpu, a100 = {"machine": GPU[kind]}, {"machine": A100[kind], "min": 1}
    table = {
        "resized": ({}, {"min": 2, "max": 9}, "updated"),
        "drained": ({}, {"draining": True}, "updated"),
        "hidden": (gpu, {"opt_in": True}, "updated"),
        "widened": ({"spot": True}, {"spot_for": "all"}, "updated"),
        "grown": ({}, {"machine": LARGER_CPU[kind]}, "replaced"),
        "sliced": (a100, {"partition": "2g.10gb"}, "replaced"),
        "shared": (gpu, {"time_slices": 2}, "replaced" if kind == "gke" else "updated"),
        "reserved": (gpu, {"reservation": RESERVATION[kind]}, "replaced"),
        "calmed": ({"taints": ["a=b:NoExecute"]}, {"taints": ["a=b:NoSchedule"]}, "replaced"),
        "zoned": ({"zones": ZONES[kind][:2]}, {"zones": ZONES[kind][:1]}, "updated" if kind == "gke" else "replaced"),
        "lenient": ({}, {"small_tasks": "allow", "protect": True}, None),
    }
    if kind != "aks":
        identity = ROLE.replace("nodes", "other") if kind == "eks" else "nodes@ml.iam.gserviceaccount.com"
        table["trusted"] = ({}, {"node_identity": identity}, "replaced")
    return table


def running(kind):
    small = {"machine": CPU[kind], "max": 4}
    pools = {name: small | start for name, (start, _, _) in edits(kind).items()}
    pools["marked"] = small | {"taints": ["a=b:NoSchedule", "c=d:NoSchedule"], "labels": {"e": "f", "g": "h"}}
    return stack(kind, pools=pools | {"gone": small, "disowned": small})


class Deployed:
    """A stack that is up, and stays as it is: the tests only preview."""

    def __init__(self, folder, config):
        self.config = config
        self.project = Project(folder, config)
        self.project.up()
        self._old = self.project.stack_file.with_name("Pulumi.old.yaml")
        self._old.write_text(self.project.stack_file.read_text())

    def both(self, config, succeeds=True):
        self.project.configure(config)
        change = compare(*sides_of_files(str(self._old), str(self.project.stack_file)))
        return change, self.project.preview(succeeds=succeeds)


@pytest.fixture(scope="module", params=KINDS)
def deployed(request, tmp_path_factory):
    return request.param, Deployed(tmp_path_factory.mktemp(request.param), running(request.param))


def said(change):
    return {pool.name: pool.action for pool in change.pools if pool.action}


def release_steps(run):
    return [step.op for step in run.changes if step.type == RELEASE]


def test_each_edit_of_a_pool(deployed):
    kind, fleet = deployed
    config = merge_values(fleet.config, {"pools": {name: edit for name, (_, edit, _) in edits(kind).items()}})
    config["pools"] |= {"new": config["pools"].pop("gone"), "disowned": {"machine": CPU[kind], "existing": "theirs"}}

    change, run = fleet.both(config)

    expected = {name: action for name, (_, _, action) in edits(kind).items() if action}
    assert run.pool_changes() == said(change) == expected | {"new": "added", "gone": "removed", "disowned": "removed"}
    assert (release_steps(run), bool(change.restart_causes)) == (["update"], True)
    order = [step.op for step in run.steps if step.type in POOL_TYPES and step.op.startswith(("create", "delete"))]
    assert order == sorted(order, key=lambda op: op.startswith("delete"))
    assert order.count("create-replacement") == list(expected.values()).count("replaced")


def test_reordering_changes_nothing(deployed):
    def backwards(data):
        if isinstance(data, dict):
            return {key: backwards(data[key]) for key in reversed(data)}
        return data[::-1] if isinstance(data, list) else data

    change, run = deployed[1].both(backwards(deployed[1].config))

    assert run.changes == []
    assert (change.pools, change.tasks, change.restart_causes, change.findings) == ([], [], [], [])


def test_upgrading_flyte_and_the_cluster_touches_the_release_alone(deployed):
    edit = {"flyte": {"version": "2.0.42"}, "cluster": {"version": "1.37"}}

    change, run = deployed[1].both(merge_values(deployed[1].config, edit))

    assert [(step.op, step.type) for step in run.changes] == [("update", RELEASE)]
    assert said(change) == {}
    assert "flyte-major-change" in [found.id for found in change.findings]


def test_another_cluster_replaces_every_pool(deployed):
    kind, fleet = deployed
    moved = {"eks": {"name": "other"}, "aks": {"resource_group": "other"}, "gke": {"location": "us-central1-a"}}

    change, run = fleet.both(merge_values(fleet.config, {"cluster": moved[kind]}))

    assert run.pool_changes() == said(change) == dict.fromkeys(fleet.config["pools"], "replaced")


def test_deploy_none_deletes_every_pool(deployed):
    change, run = deployed[1].both(deployed[1].config | {"deploy": "none"})

    assert run.pool_changes() == said(change) == dict.fromkeys(deployed[1].config["pools"], "removed")
    assert change.findings[0].id == "deploy-deletes-pools"


def test_the_engine_refuses_what_diff_calls_protected(tmp_path):
    fleet = Deployed(tmp_path, stack("aks", deploy="pools", pools={"gpu": {"protect": True}}))

    for edit in ({"protect": True, "disk_gb": 500}, {"existing": "theirs", "max": None}):
        change, run = fleet.both(stack("aks", deploy="pools", pools={"gpu": edit}), succeeds=False)

        assert "protect" in run.messages("error")
        assert change.findings[0].id == "protected-pool"
