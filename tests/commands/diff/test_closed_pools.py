"""What `diff` tells a user who closes or removes a pool."""

import pytest

from tests.commands.diff.support import command, edited, files, run
from tests.support.fleets import fleet, karpenter_fleet
from tests.support.stacks import KINDS

NEEDS_FOUR = {"train": {"gpus": 4}}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("before", "after"), [(2, 0), (1, 0), (0, 3)])
def test_max_is_shown_as_the_stack_file_has_it(tmp_path, kind, before, after):
    old, new = (edited(fleet(kind), pools={"gpu": {"max": most}}) for most in (before, after))
    assert f"max: {before} to {after}" in command(*files(tmp_path, old, new)).stdout


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("edit", "setting"), [({"max": 0}, "max: 0"), ({"draining": True}, "draining: true")])
def test_a_stranded_workload_names_the_pool_that_was_closed(diff, kind, edit, setting):
    message = diff(fleet(kind, workloads=NEEDS_FOUR), pools={"gpu-x4": edit}).message("workload-stranded")
    assert message.endswith(f"closed to new tasks (gpu-x4 has `{setting}`)")


def test_a_closed_pool_that_is_too_small_is_not_blamed(diff):
    answer = diff(fleet(workloads=NEEDS_FOUR), pools={"gpu": {"max": 0}, "gpu-x4": None})
    assert "closed" not in answer.message("workload-stranded")


@pytest.mark.parametrize(("major", "argument"), [(1, "pod_template_name"), (2, "pod_template")])
@pytest.mark.parametrize(("kind", "finding_id"), [("gke", "pool-removed"), ("gke-autopilot", "pool-name-lost")])
def test_the_fix_names_the_argument_that_the_sdk_has(tmp_path, kind, finding_id, major, argument):
    old = edited(fleet("gke", major), cluster={"kind": kind})
    findings = run(*files(tmp_path, old, edited(old, pools={"gpu-x4": None}))).data["findings"]
    (fix,) = [found["fix"] for found in findings if found["id"] == finding_id]
    assert f"change {argument} in each task" in fix


@pytest.mark.parametrize(
    ("edit", "finding_id"), [({"disk_gb": 300}, "pool-replaced"), ({"node_version": "1.36"}, "nodes-rolled")]
)
def test_a_draining_pool_is_not_told_to_drain(diff, edit, finding_id):
    old = edited(fleet("eks"), pools={"gpu": {"draining": True}})
    assert diff(old, pools={"gpu": edit}).fix(finding_id).splitlines()[0] == "Make sure that its last task has ended."
    assert "drain" in diff(fleet("eks"), pools={"gpu": edit}).fix(finding_id)


def test_a_task_that_a_drain_strands_is_told_why_the_open_pool_refuses_it(diff):
    pool = {"machine": "g6.2xlarge", "max": 8}
    old = karpenter_fleet(pools={"l4": pool | {"provisioner": "node-group"}, "l4-next": pool})
    message = diff(old, pools={"l4": {"draining": True}}).message("task-stranded")
    assert message.endswith("on l4-next, the pod asks for 29Gi memory, and the node offers 28.6Gi")
