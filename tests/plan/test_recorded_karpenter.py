"""The model of a Karpenter pool agrees with the nodes that Karpenter's real controller started in `make e2e`."""

import pytest

from flyte_fleet.kube.names import INSTANCE_TYPE_LABEL
from flyte_fleet.kube.quantity import GIB, MIB
from flyte_fleet.kube.resources import CPU, MEMORY
from flyte_fleet.placement.placer import closest_refusals
from tests.support.recorded_scaling import RECORD_AGAIN, node_pool_specs, read


@pytest.fixture(scope="module", params=["eks", "aks", "eks-1.35"])
def recorded(request):
    fleet, (given, *choices) = read(f"karpenter-{request.param}")
    return fleet, given, choices


def test_the_node_pools_are_those_that_karpenter_read(recorded):
    fleet, given, _ = recorded
    assert node_pool_specs(fleet.plan) == given["node_pools"], RECORD_AGAIN


def test_the_model_offers_what_karpenter_expects_of_a_machine(recorded):
    fleet, given, _ = recorded
    for pool in fleet.pools.values():
        # With EFA, Karpenter expects fewer pods on a node, and so a smaller reserve than the model's.
        margin = GIB if pool.hardware.fabric else MIB
        for node in pool.nodes:
            expected = given["allocatable"][node.labels[INSTANCE_TYPE_LABEL]]
            assert node.allocatable[CPU] <= expected[CPU]
            assert 0 <= expected[MEMORY] - node.allocatable[MEMORY] < margin


def test_karpenter_started_a_node_of_the_models_first_choice(recorded):
    fleet, _, choices = recorded
    for choice in choices:
        first = fleet.first_choices(choice["task"])
        assert choice["pool"] in first if first else choice["pool"] is None, choice


def test_it_started_the_smallest_size_that_holds_the_task(recorded):
    fleet, _, choices = recorded
    for choice in (choice for choice in choices if choice["pool"]):
        pool, demands = fleet.pools[choice["pool"]], fleet.place(choice["task"]).demands
        vcpus = {machine.name: machine.vcpus for machine in pool.hardware.machines}
        holding = [node.labels[INSTANCE_TYPE_LABEL] for node in pool.nodes if not closest_refusals(demands, [node])]
        assert vcpus[choice["machine"]] == min(vcpus[name] for name in holding), choice


def test_each_line_of_check_got_a_node_of_a_pool_that_it_names(recorded):
    fleet, _, choices = recorded
    for task, promised in fleet.printed():
        assert {choice["pool"] for choice in choices if choice["task"] == task} & promised, RECORD_AGAIN
