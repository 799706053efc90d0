"""What `diff` says at each step of an upgrade of Kubernetes, for nodes that the cloud does not upgrade itself."""

import pytest

from tests.commands.diff.support import command, edited, files, run
from tests.support.fleets import fleet, karpenter_fleet

POOL = {"machine": "m6i.4xlarge", "max": 4}


def stack(minor, **pool):
    return fleet("eks", 1, minor, {"p": POOL | pool, "other": POOL | {"node_version": f"1.{minor}"}}, deploy="all")


def test_an_upgrade_of_the_cluster_names_the_nodes_that_stay_behind(tmp_path):
    paths = files(tmp_path, stack(34), edited(stack(34), cluster={"version": "1.35"}))
    answer = run(*paths)
    assert (answer.status, answer.data["pools"]) == (0, {})
    assert "The nodes of p stay" in answer.message("nodes-stay-behind")
    assert "pool other run Kubernetes 1.34" in answer.message("nodes-behind")
    assert "Nothing changes" not in command(*paths).stdout


@pytest.mark.parametrize("kind", ["eks", "aks"])
def test_karpenter_s_running_nodes_stay_behind_too(kind, tmp_path):
    old = karpenter_fleet(kind, minor=34)
    answer = run(*files(tmp_path, old, edited(old, cluster={"version": "1.35"})))
    assert answer.data["pools"] == {}
    assert "upgrades no running node" in answer.message("nodes-stay-behind")
    assert run(*files(tmp_path, old, old)).ids == []


@pytest.mark.parametrize(("before", "words"), [({"node_version": "1.34"}, "from 1.34 to 1.35"), ({}, "unless they")])
def test_a_new_version_rolls_the_group_in_place(before, words, tmp_path):
    paths = files(tmp_path, stack(35, **before), stack(35, node_version="1.35"))
    answer = run(*paths)
    assert (answer.status, answer.data["pools"], answer.ids) == (0, {"p": "updated"}, ["nodes-rolled"])
    assert words in answer.message("nodes-rolled")
    table = command("--format", "markdown", *paths).stdout
    assert ("evicted, one node after another" in table, "keep running |" in table) == (True, False)


@pytest.mark.parametrize(
    ("before", "after", "finding_id", "status"),
    [
        ({"node_version": "1.34", "protect": True}, {"node_version": "1.35", "protect": True}, "protected-pool", 1),
        ({"node_version": "1.34", "protect": True}, {"node_version": "1.35"}, "protected-pool", 1),
        ({"node_version": "1.35"}, {"node_version": "1.34"}, "node-version-lowered", 1),
        ({"node_version": "1.33"}, {"node_version": "1.34"}, "node-version-unconfirmed", 0),
        ({"node_version": "1.34"}, {}, "nodes-stay-behind", 0),
    ],
)
def test_other_edits_of_the_version(before, after, finding_id, status, tmp_path):
    answer = run(*files(tmp_path, stack(35, **before), stack(35, **after)))
    assert (finding_id in answer.ids, answer.status) == (True, status)


@pytest.mark.parametrize(
    ("old_cluster", "version", "finding_id", "status"),
    [(35, "1.35", "nodes-rolled", 0), (34, "1.34", "nodes-rolled", 0), (34, "1.35", "protected-pool", 1)],
)
def test_a_first_version_on_a_protected_pool_fails_only_if_it_is_sure_to_rise(
    old_cluster, version, finding_id, status, tmp_path
):
    answer = run(*files(tmp_path, stack(old_cluster, protect=True), stack(35, protect=True, node_version=version)))
    messages = [found["message"] for found in answer.data["findings"] if found["id"] == finding_id]
    assert (answer.status, any("protected" in message for message in messages)) == (status, True)


def test_one_change_cannot_remove_protect_and_give_a_first_version(tmp_path):
    answer = run(*files(tmp_path, stack(36, protect=True), stack(36, node_version="1.36")))
    assert (answer.status, "protected-pool" in answer.ids) == (1, True)


def test_a_lower_cluster_version_is_a_change(tmp_path):
    old = fleet("eks", 1, 35, {"p": POOL})
    assert run(*files(tmp_path, old, edited(old, cluster={"version": "1.33"}))).ids == ["cluster-version-lowered"]
