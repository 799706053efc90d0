"""The model of an empty node group agrees with what the real Cluster Autoscaler did in `make e2e`."""

from math import ceil

import pytest

from flyte_fleet.kube.nodes import Node
from flyte_fleet.placement.placer import closest_refusals
from tests.support.recorded_scaling import RECORD_AGAIN, assert_same_template, read


@pytest.fixture(scope="module")
def recorded():
    fleet, lines = read("cluster-autoscaler")
    return fleet, {line["pool"]: line for line in lines if "pool" in line}, [line for line in lines if "task" in line]


def nodes_needed(fleet, task, count, without, full):
    """Return, for each group that the model would grow, how many nodes these tasks take."""
    demands, needed = fleet.place(task).demands, {}
    for name in fleet.pools.keys() - full:
        pool = fleet.pools[name]
        tags = {key: value for key, value in pool.autoscaler_tags.items() if key not in without}
        node = fleet.plan.declaration.platform.node_at_zero(pool.hardware, tags, pool.nodes[0])
        if not closest_refusals(demands, [node]):
            per_node = min(node.allocatable[key] // amount for key, amount in demands.requests.items() if amount)
            needed[name] = ceil(count / per_node)
    return needed


def test_the_tags_are_those_that_the_autoscaler_read(recorded):
    fleet, groups, _ = recorded
    planned = {name: pool.autoscaler_tags for name, pool in fleet.pools.items()}
    assert planned == {name: group["tags"] for name, group in groups.items()}, RECORD_AGAIN


def test_each_template_node_equals_the_models(recorded):
    fleet, groups, _ = recorded
    for name, nodes in fleet.plan.installation.nodes_at_zero.items():
        assert_same_template(nodes[0], Node.from_manifest(groups[name]["template"]))


def test_the_model_grows_the_group_that_the_autoscaler_grew(recorded):
    fleet, _, answers = recorded
    for answer in answers:
        needed = nodes_needed(fleet, answer["task"], answer["count"], answer["without"], answer["full"])
        assert answer["sizes"].items() <= needed.items(), answer
        assert bool(answer["sizes"]) == bool(needed), answer


def test_each_line_of_check_woke_the_pools_that_it_names(recorded):
    fleet, _, answers = recorded
    for task, promised in fleet.printed():
        woken = {pool for answer in answers if answer["task"] == task for pool in answer["sizes"]}
        assert woken == promised, RECORD_AGAIN
