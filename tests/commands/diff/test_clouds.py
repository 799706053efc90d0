"""What each cloud does with a change, beyond what the fleet asks of it."""

import os

import pytest

from tests.commands.diff.support import edited, run
from tests.support.fleets import KINDS, fleet, write_stack

RESERVATIONS = {"gke": "held", "eks": "cr-0a1b2c3d4e5f60718", "aks": "/subscriptions/s/groups/held"}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("least", [0, 2])
def test_a_replacement_at_zero_nodes_has_proved_nothing(diff, kind, least):
    answer = diff(edited(fleet(kind), pools={"gpu": {"min": least}}), pools={"gpu": {"disk_gb": 300}})
    assert ("can succeed even if" in answer.message("pool-replaced")) == (least == 0)


def test_gke_starts_no_node_where_max_is_below_the_zones(diff):
    old = edited(fleet(), pools={"gpu": {"min": 1, "max": 1}})
    assert "can succeed even if" in diff(old, pools={"gpu": {"disk_gb": 300}}).message("pool-replaced")


@pytest.mark.parametrize("kind", KINDS)
def test_a_replacement_needs_room_in_its_reservation(diff, kind):
    old = edited(fleet(kind), pools={"gpu": {"min": 2, "reservation": RESERVATIONS[kind]}})
    assert "reservation-in-use" in diff(old, pools={"gpu": {"disk_gb": 300}}).ids
    assert "reservation-in-use" in diff(old, pools={"gpu": None, "next": old["pools"]["gpu"]}).ids
    assert "reservation-in-use" not in diff(old, pools={"gpu": {"disk_gb": 300, "min": 0}}).ids
    assert "reservation-in-use" not in diff(old, pools={"gpu": {"reservation": f"{RESERVATIONS[kind][:-1]}9"}}).ids


def test_removing_zones_on_gke_changes_no_pool(diff):
    answer = diff(fleet(), cluster={"zones": None})
    assert (answer.data["pools"], answer.ids.count("zones-kept")) == ({}, 3)
    assert "zones-kept" not in diff(fleet("aks", cluster={"zones": ["1"]}), cluster={"zones": None}).ids


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("closed", [{"draining": True}, {"max": 0}])
def test_cluster_autoscaler_misses_that_an_empty_pool_opens_or_closes(diff, kind, closed):
    opened = diff(edited(fleet(kind), pools={"gpu": closed}), pools={"gpu": {"draining": None, "max": 4}})
    for answer in (opened, diff(fleet(kind), pools={"gpu": closed})):
        assert ("--node-info-cache-expire-time" in str(answer.data["findings"])) == (kind == "eks")


def test_each_way_to_an_eks_pool_in_two_zones_names_the_process_to_suspend(diff, tmp_path):
    two = fleet("eks", cluster={"subnets": ["subnet-0a", "subnet-0b"]})
    one = edited(two, cluster={"subnets": ["subnet-0a"]})
    assert "zone-rebalancing" in run(os.devnull, write_stack(tmp_path, two)).ids
    assert "zone-rebalancing" not in run(os.devnull, write_stack(tmp_path, one)).ids
    assert "pool-spans-zones" in diff(one, cluster=two["cluster"]).ids
    assert "AZRebalance" in str(diff(two, pools={"gpu": {"disk_gb": 300}}).data["findings"])
    assert "AZRebalance" not in str(diff(one, pools={"gpu": {"disk_gb": 300}}).data["findings"])
