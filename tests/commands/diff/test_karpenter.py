"""What `diff` says of each kind of edit to a Karpenter pool."""

import pytest

from tests.commands.diff.support import command, edited, files, run
from tests.support.fleets import karpenter_fleet

POOL = {"machine": "m6i.4xlarge", "max": 4}


def stack(minor=36, **pool):
    return karpenter_fleet("eks", 1, minor, {"p": POOL | pool, "other": POOL}, deploy="all")


def compared(tmp_path, old, **edit):
    return run(*files(tmp_path, old, edited(old, pools={"p": edit})))


@pytest.mark.parametrize(
    ("before", "edit", "words"),
    [
        ({}, {"labels": {"team": "ml"}}, "change of labels"),
        ({}, {"taints": ["team=ml:NoExecute"]}, "change of taints"),
        ({"taints": ["team=ml:NoSchedule"]}, {"taints": None}, "keeps the taint team=ml:NoSchedule"),
        ({}, {"opt_in": True}, "still takes tasks that do not name p"),
        ({}, {"machine": "m7i.4xlarge"}, "can still run on m6i.4xlarge"),
        ({"spot": True, "spot_for": "all"}, {"spot": None, "spot_for": None}, "can still get a spot node"),
        ({"zones": ["us-east-1a", "us-east-1b"]}, {"zones": ["us-east-1a"]}, "change of zones"),
        ({"zones": ["us-east-1a"]}, {"zones": None}, "change of zones"),
        ({}, {"disk_gb": 300}, "change of disk_gb"),
        ({}, {"subnets": ["subnet-0a"]}, "change of subnets"),
        ({}, {"reservation": "cr-0a"}, "change of reservation"),
    ],
)
def test_an_edit_is_in_place_and_reaches_only_new_nodes(tmp_path, before, edit, words):
    answer = compared(tmp_path, stack(protect=True, **before), **edit)
    assert (answer.status, answer.data["pools"]) == (0, {"p": "updated"})
    assert words in answer.message("edit-skips-running-nodes")
    assert not {"zone-removed", "zones-kept", "pool-replaced"} & set(answer.ids)


def test_a_new_max_or_another_order_warns_of_nothing(tmp_path):
    answer = compared(tmp_path, stack(), max=2)
    assert (answer.data["pools"], answer.ids) == ({"p": "updated"}, [])
    old = stack(machine=["m6i.4xlarge", "m6a.4xlarge"], subnets=["subnet-0a", "subnet-0b"])
    answer = compared(tmp_path, old, machine=["m6a.4xlarge", "m6i.4xlarge"], subnets=["subnet-0b", "subnet-0a"])
    assert (answer.data["pools"], answer.ids) == ({}, [])


@pytest.mark.parametrize("minor", [33, 36])
def test_draining_says_what_still_gets_in(tmp_path, minor):
    answer = compared(tmp_path, stack(minor), draining=True)
    assert "edit-skips-running-nodes" not in answer.ids
    assert "already Pending can still start there" in answer.message("pool-draining")
    assert ("affinity of its own" in answer.message("pool-draining")) == answer.data["restarts_flyte"] == (minor < 36)
    assert compared(tmp_path, stack(minor, draining=True), draining=None).ids == ["pending-pods-stay-off"]


def test_draining_is_not_told_as_a_new_taint(tmp_path):
    printed = command(*files(tmp_path, stack(), stack(draining=True))).stdout
    assert "draining: " in printed
    assert "taints: " not in printed


def test_an_existing_node_pool_is_not_said_to_be_closed_by_the_fleet(tmp_path):
    answer = compared(tmp_path, stack(existing="old", labels={"karpenter.sh/nodepool": "old"}), draining=True)
    assert "may still start there" in answer.message("pool-draining")
    assert "cordon" in str(answer.data["findings"])
    assert "cordon" not in str(compared(tmp_path, stack(existing="old"), draining=True).data["findings"])


def test_a_removed_pool_lets_its_tasks_finish(tmp_path):
    paths = files(tmp_path, stack(), edited(stack(), pools={"p": None}))
    assert "once the tasks there have ended" in run(*paths).message("pool-removed")
    assert "run to their end" in command(*paths).stdout
    assert "protected-pool" in run(*files(tmp_path, stack(protect=True), edited(stack(), pools={"p": None}))).ids


def test_a_change_of_provisioner_is_a_replacement(tmp_path):
    answer = compared(tmp_path, stack(provisioner="node-group"), provisioner="karpenter")
    assert (answer.data["pools"], answer.data["causes"]) == ({"p": "replaced"}, {"p": ["provisioner"]})
    assert "tasks on it are evicted" in answer.message("pool-replaced")
    assert "once the tasks there" in compared(tmp_path, stack(), provisioner="node-group").message("pool-replaced")
    answer = compared(tmp_path, stack(provisioner="node-group", protect=True), provisioner="karpenter")
    assert answer.status == 1
    assert "protected-pool" in answer.ids


def test_a_nodepool_of_the_users_cannot_be_taken_over(tmp_path):
    old = stack(existing="p", labels={"karpenter.sh/nodepool": "p"})
    assert "nodepool-name-taken" in compared(tmp_path, old, existing=None, labels=None, provisioner="karpenter").ids


def test_deploy_none_deletes_the_pools(tmp_path):
    answer = run(*files(tmp_path, stack(), edited(stack(), deploy="none")))
    assert "other and p" in answer.message("deploy-deletes-pools")
