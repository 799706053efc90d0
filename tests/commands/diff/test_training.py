"""What `diff` says of Capacity Blocks and of the version of EKS's nodes."""

import pytest

from tests.commands.diff.support import edited
from tests.support.fleets import fleet

BLOCK = {"machine": "p5.48xlarge", "min": 2, "max": 2, "zones": ["us-east-1a"], "capacity_block": "cr-0a1b"}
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
