"""Karpenter's real controller starts the nodes that the fleet promises, and ends no running task."""

from contextlib import ExitStack

import pytest
import yaml

from flyte_fleet.clouds.karpenter import CAPACITY_LABEL, DO_NOT_DISRUPT, POOL_LABEL
from flyte_fleet.flyte.values import merge_values
from flyte_fleet.kube.names import INSTANCE_TYPE_LABEL
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.resources import MEMORY
from tests.e2e.autoscalers.karpenter import CLAIMS, NODE_POOLS, NODES, Karpenter, holds, karpenter_cluster
from tests.support.engine import REPOSITORY
from tests.support.fleets import karpenter_fleet
from tests.support.recorded_scaling import ScaledFleet, node_pool_specs, record
from tests.support.stacks import without_none

SIZES = ["m6i.2xlarge", "m6i.4xlarge", "m6i.8xlarge"]
SMALL = {"cpu": "1", "memory": "2Gi"}
# One of these fills a machine with 8 vCPUs.
SEVEN_CPUS = {"cpu": "7", "memory": "2Gi"}


def stack(pools, kind="eks", **keys):
    return karpenter_fleet(kind, pools={name: {"max": 4} | pool for name, pool in pools.items()}, **keys)


def shipped_stack():
    written = yaml.safe_load((REPOSITORY / "stacks" / "Pulumi.aws-karpenter.yaml").read_text())["config"]
    return {key.removeprefix("flyte-fleet:"): value for key, value in written.items() if key.startswith("flyte-fleet:")}


STACKS = {
    "eks": shipped_stack(),
    "aks": stack(
        {
            "cpu": {"machine": "Standard_D8s_v5"},
            "cpularge": {"machine": ["Standard_D16s_v5", "Standard_D32s_v5"]},
            "cpuspot": {"machine": "Standard_D8s_v5", "spot": True},
            "t4": {"machine": "Standard_NC8as_T4_v3", "zones": ["1"]},
            "t4x4": {"machine": "Standard_NC64as_T4_v3", "taints": ["dedicated=flyte:NoSchedule"]},
        },
        "aks",
        major=2,
    ),
    # No routing policy runs here, so only weights and preferences choose. By name, Karpenter would try the last first.
    "eks-1.35": stack(
        {
            "a-small": {"machine": "m6i.2xlarge"},
            "b-medium": {"machine": "m6i.4xlarge"},
            "c-large": {"machine": "m6i.8xlarge"},
            "d-l4": {"machine": "g6.2xlarge"},
            "e-l4-x4": {"machine": "g6.12xlarge"},
        },
        minor=35,
    ),
}


@pytest.fixture(scope="module")
def cluster(isolated, crds):
    with ExitStack() as cleanup:
        yield karpenter_cluster(crds["kwok"], cleanup)


def pool_of(node):
    return node and node["metadata"]["labels"][POOL_LABEL]


@pytest.mark.parametrize("name", STACKS)
def test_from_zero_it_starts_a_node_of_the_promised_pool(name, cluster, cleanup, request):
    scaled = ScaledFleet(STACKS[name])
    karpenter, choices = Karpenter(cluster, cleanup, scaled), []

    def choose(task):
        node = karpenter.start_from_zero(task)
        labels = node["metadata"]["labels"] if node else {}
        choices.append({"task": task, "pool": pool_of(node), "machine": labels.get(INSTANCE_TYPE_LABEL)})
        if node:
            real, planned = Node.from_manifest(node), scaled.pools[pool_of(node)]
            assert set(real.taints) == set(planned.nodes[0].taints)
            assert planned.labels.items() <= labels.items()
            assert labels[CAPACITY_LABEL] == planned.nodes[0].labels[CAPACITY_LABEL]
        return pool_of(node)

    for task, promised in scaled.printed():
        assert choose(task) in scaled.first_choices(task) & promised, task
    for pool in scaled.pools:
        assert choose(scaled.filling(pool)) == pool
    # A real node has more memory than this. Karpenter does not know that before it has seen one.
    smallest = min(scaled.pools.values(), key=lambda pool: (pool.traits.memory_mib, pool.traits.spot))
    memory = karpenter.types.allocatable[smallest.hardware.machine.name][MEMORY] + 1
    assert choose(scaled.filling(smallest.name) | {"memory": str(memory)}) is None

    if request.config.getoption("record"):
        given = {"node_pools": node_pool_specs(scaled.plan), "allocatable": karpenter.types.allocatable}
        record(f"karpenter-{name}", scaled.stack, [given, *choices])


# The spot pool is the larger, so only the task's preference puts it first.
SPOT = ScaledFleet(
    stack({"cpu": {"machine": "m6i.2xlarge"}, "spot": {"machine": "m6i.4xlarge", "max": 1, "spot": True}})
)


def test_spot_comes_first_and_falls_back_to_on_demand_when_it_is_full(cluster, cleanup):
    karpenter = Karpenter(cluster, cleanup, SPOT)
    pools = [pool_of(karpenter.node_of(karpenter.submit(SEVEN_CPUS | {"interruptible": True}))) for _ in range(3)]
    assert pools == ["spot", "spot", "cpu"]


def test_spot_falls_back_to_on_demand_when_it_is_sold_out(cluster, cleanup):
    karpenter = Karpenter(cluster, cleanup, SPOT, sold_out=["spot"])
    assert pool_of(karpenter.start_from_zero(SMALL | {"interruptible": True})) == "cpu"


@pytest.mark.parametrize(
    ("machines", "running", "nodes"), [(SIZES[:1], 0, 4), (SIZES[:1], 3, 4), (SIZES, 0, 4), (SIZES, 3, 7)]
)
def test_a_burst_of_50_pods_stays_within_the_overrun(machines, running, nodes, cluster, cleanup):
    """`running` nodes of the smallest size are there before the burst."""
    scaled = ScaledFleet(stack({"cpu": {"machine": machines}}))
    karpenter = Karpenter(cluster, cleanup, scaled)
    for _ in range(running):
        assert karpenter.node_of(karpenter.submit(SEVEN_CPUS))
    for _ in range(50):
        karpenter.submit(SEVEN_CPUS)
    # Karpenter refuses a pod before it starts the nodes of that batch, so a second batch has to follow. A later pod can
    # also take the place of an earlier one on a new node.
    for _ in range(2):
        karpenter.wait_for("a refusal", lambda: karpenter.node_of(karpenter.submit(SEVEN_CPUS)) is None)
    karpenter.wait_for("the nodes", lambda: all(holds(claim, "Initialized") for claim in cluster.items(CLAIMS)))
    cpus = [int(node["status"]["capacity"]["cpu"]) for node in cluster.items(NODES)]
    assert sum(cpus) <= 4 * scaled.pools["cpu"].traits.vcpus
    assert 4 <= len(cpus) <= nodes


@pytest.mark.parametrize("minor", [35, 36])
def test_a_drained_pools_running_nodes_get_no_new_task(minor, cluster, cleanup):
    old = stack({"old": {"machine": "m6i.2xlarge"}, "new": {"machine": "m6i.4xlarge"}}, minor=minor)
    before, after = ScaledFleet(old), ScaledFleet(merge_values(old, {"pools": {"old": {"draining": True}}}))
    karpenter, named = Karpenter(cluster, cleanup, before), SMALL | {"pod_template_name": "old"}
    running = [karpenter.submit(named)]
    node = karpenter.node_of(running[0])
    running.append(karpenter.submit(SMALL))
    assert karpenter.node_of(running[1])["metadata"]["name"] == node["metadata"]["name"]

    karpenter.deploy(after)

    assert pool_of(karpenter.node_of(karpenter.submit(SMALL))) == "new"
    assert karpenter.node_of(karpenter.submit(named)) is None
    if minor >= 36:
        # Flyte builds these until it has restarted.
        assert pool_of(karpenter.node_of(cluster.submit(before.place(SMALL).pod))) == "new"
    assert [pool_of(karpenter.node_of(path)) for path in running] == ["old", "old"]


def test_a_task_that_names_an_existing_node_group_gets_no_node_of_karpenters(cluster, cleanup):
    """The routing policy keeps the first task off that group, so Karpenter plans a node with a rule on its label."""
    group = {"existing": "old", "machine": "m6i.8xlarge", "labels": {"flyte-fleet/role": "task"}}
    karpenter = Karpenter(cluster, cleanup, ScaledFleet(stack({"cpu": {"machine": "m6i.2xlarge"}, "old": group})))
    routed, named = map(karpenter.submit, ({"cpu": "4", "memory": "2Gi"}, SMALL | {"pod_template_name": "old"}))
    assert "eks.amazonaws.com/nodegroup" in str(cluster.call("GET", routed)["spec"]["affinity"])
    assert "eks.amazonaws.com/nodegroup" not in karpenter.node_of(routed)["metadata"]["labels"]
    assert karpenter.node_of(named) is None


RELABEL = {"labels": {"team": "vision"}}
# The edit of each pool. In the pools that are called `default-`, Karpenter keeps its own settings.
EDITS = {
    "labels": RELABEL,
    "taints": {"taints": ["dedicated=ml:NoExecute"]},
    "machine": {"machine": "m6i.4xlarge"},
    "drained": {"draining": True},
    "deleted": None,
    "underused": {},
    "emptied": RELABEL,
    "unmarked-labels": RELABEL,
    "unmarked-underused": {},
    "default-labels": RELABEL,
    "default-unmarked-labels": RELABEL,
    "default-unmarked-underused": {},
    "unmarked-deleted": None,
}
EVICTED = {"default-unmarked-labels", "default-unmarked-underused", "unmarked-deleted"}


def test_only_karpenters_defaults_end_a_running_task_and_empty_nodes_go(cluster, cleanup):
    """The tasks of the `unmarked` pools lack the fleet's annotation, as Flyte's do by default."""
    old = stack({name: {"machine": SIZES if "underused" in name else SIZES[0], "opt_in": True} for name in EDITS})
    before, after = ScaledFleet(old), ScaledFleet(without_none(merge_values(old, {"pools": EDITS})))
    karpenter = Karpenter(cluster, cleanup, before, after, with_defaults=[name for name in EDITS if "default" in name])

    def submit(pool, size=SMALL):
        pod = before.place(size | {"pod_template_name": pool}).pod
        annotations = dict(pod["metadata"]["annotations"])
        if "unmarked" in pool:
            del annotations[DO_NOT_DISRUPT]
        return cluster.submit(pod | {"metadata": pod["metadata"] | {"annotations": annotations}})

    def ended():
        karpenter.let_time_pass()
        return {pool for pool, path in tasks.items() if cluster.find(path) is None}

    def claim_of(pool):
        return next(iter(cluster.items(f"{CLAIMS}?labelSelector={POOL_LABEL}={pool}")), None)

    # A large task gets each underused pool a large node, and then leaves it to a small one.
    large = [
        cluster.submit(before.place({"cpu": "24", "pod_template_name": pool}).pod)
        for pool in EDITS
        if "underused" in pool
    ]
    assert all(map(karpenter.node_of, large))
    tasks = {pool: submit(pool) for pool in EDITS}
    nodes = {pool: karpenter.node_of(path) for pool, path in tasks.items()}
    assert nodes["underused"]["metadata"]["labels"][INSTANCE_TYPE_LABEL] == SIZES[-1]
    for path in large:
        cluster.call("DELETE", path)

    karpenter.deploy(after)

    for pool in ("labels", "taints", "machine", "unmarked-labels", "default-labels"):
        karpenter.wait_for(f"{pool} to drift", lambda pool=pool: holds(claim_of(pool), "Drifted"))
    assert "deletionTimestamp" in claim_of("deleted")["metadata"]
    karpenter.wait_for("the evictions", lambda: ended() >= EVICTED)
    # Removing this node takes Karpenter another round, in which it has had its chance at every other.
    cluster.call("DELETE", tasks.pop("emptied"))
    karpenter.wait_for("the empty node to go", lambda: ended() and not claim_of("emptied"))
    assert ended() == EVICTED
    for pool in tasks.keys() - EVICTED - {"deleted"}:
        assert karpenter.node_of(tasks[pool])["spec"]["taints"] == nodes[pool]["spec"]["taints"], pool
        assert "deletionTimestamp" not in claim_of(pool)["metadata"], pool
    assert claim_of("labels")["spec"]["expireAfter"] == "Never"

    cluster.call("DELETE", tasks["deleted"])
    karpenter.wait_for("the deleted pool to go", lambda: cluster.find(f"{NODE_POOLS}/deleted") is None)
    assert cluster.find(f"{NODES}/{nodes['deleted']['metadata']['name']}") is None
