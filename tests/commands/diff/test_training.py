"""What `diff` says of Capacity Blocks and of the version of EKS's nodes."""

import pytest

from tests.commands.diff.support import edited
from tests.support.fleets import fleet, karpenter_fleet

BLOCK = {"machine": "p5.48xlarge", "min": 2, "max": 2, "zones": ["us-east-1a"], "capacity_block": "cr-0a1b"}
FABRIC = {"machine": "p5.48xlarge", "max": 2, "zones": ["us-east-1a"], "fabric": True}
VERSION_IDS = {
    "nodes-rolled",
    "nodes-stay-behind",
    "node-version-lowered",
    "node-version-unconfirmed",
    "protected-pool",
}


def test_a_replacement_needs_room_in_its_block(diff):
    old = fleet("eks", pools={"train": BLOCK})

    assert "reservation-in-use" in diff(old, pools={"train": {"disk_gb": 300}}).ids
    assert "reservation-in-use" in diff(old, pools={"train": None, "next": BLOCK}).ids
    assert "reservation-in-use" not in diff(old, pools={"train": {"disk_gb": 300, "min": 0}}).ids
    assert "reservation-in-use" not in diff(old, pools={"train": {"capacity_block": "cr-0a1c"}}).ids


@pytest.mark.parametrize(
    ("was", "edit", "ids", "status"),
    [
        ({"node_version": "1.35"}, {"node_version": "1.36"}, {"nodes-rolled"}, 0),
        ({}, {"node_version": "1.36"}, {"nodes-rolled"}, 0),
        ({"node_version": "1.34"}, {"node_version": "1.35"}, {"nodes-rolled", "node-version-unconfirmed"}, 0),
        ({"node_version": "1.35", "protect": True}, {"node_version": "1.36"}, {"protected-pool"}, 1),
        ({"node_version": "1.36"}, {"node_version": "1.35"}, {"node-version-lowered"}, 1),
        ({"node_version": "1.35"}, {"node_version": None}, {"nodes-stay-behind"}, 0),
        ({"node_version": "1.36"}, {"node_version": None}, set(), 0),
    ],
)
def test_an_edit_of_node_version_is_announced_or_refused(diff, was, edit, ids, status):
    answer = diff(edited(fleet("eks"), pools={"cpu": was}), pools={"cpu": edit})

    assert (VERSION_IDS.intersection(answer.ids), answer.status) == (ids, status)
    assert "pool-replaced" not in answer.ids


@pytest.mark.parametrize(("kind", "stays"), [("eks", True), ("gke", False)])
def test_a_cluster_upgrade_leaves_the_nodes_behind_on_eks(diff, kind, stays):
    assert ("nodes-stay-behind" in diff(fleet(kind, minor=35), cluster={"version": "1.36"}).ids) == stays


def test_a_new_block_must_have_begun(diff):
    answer = diff(fleet("eks", pools={"train": BLOCK}), pools={"train": {"capacity_block": "cr-0a1c"}})
    assert "refuses this until the new pool's Capacity Block has begun" in answer.message("pool-replaced")


@pytest.mark.parametrize("provisioner", ["node-group", "karpenter"])
def test_a_pool_that_loses_its_fabric_says_what_tasks_get(diff, provisioner):
    old = karpenter_fleet(pools={"train": FABRIC | {"provisioner": provisioner}})
    assert "ordinary network" in diff(old, pools={"train": {"fabric": False}}).message("fabric-removed")
    assert "fabric-removed" not in diff(old, pools={"train": {"disk_gb": 300}}).ids


@pytest.mark.parametrize(
    ("was", "edit", "is_deleted"),
    [
        ({}, {"fabric": None}, True),
        ({}, {"zones": ["us-east-1b"]}, True),
        ({"draining": True}, {"zones": ["us-east-1b"]}, True),
        ({"zones": None, "subnets": ["subnet-0a"]}, {"subnets": ["subnet-0b"]}, True),
        ({}, {"capacity_block": "cr-0a1b"}, True),
        ({}, {"reservation": "cr-0a1b"}, True),
        ({"reservation": "cr-0a1b"}, {"fabric": None}, True),
        ({"reservation": "cr-0a1b"}, {"reservation": None}, False),
        ({"reservation": "cr-0a1b"}, {"zones": ["us-east-1b"]}, False),
        ({"subnets": ["subnet-0a"]}, {"subnets": ["subnet-0b"]}, False),
        ({"fabric": None}, {"fabric": True}, False),
        ({}, {"disk_gb": 300}, False),
    ],
)
def test_a_karpenter_pool_s_old_nodes_hold_its_groups(diff, was, edit, is_deleted):
    old = edited(karpenter_fleet(pools={"train": FABRIC}), pools={"train": was})
    assert ("fabric-in-use" in diff(old, pools={"train": edit}).ids) == is_deleted
