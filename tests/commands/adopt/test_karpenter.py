"""`import` of Karpenter's NodePools, and `check --nodes` on the nodes of Karpenter and of training pools."""

import copy

import pytest
import yaml

from flyte_fleet.documents.dump import dump
from flyte_fleet.kube.resources import write_amounts
from tests.commands.adopt.support import checked, drift, imported, node, run
from tests.commands.doctor.support import node_pool
from tests.support.fleets import assessed, fleet, write_stack
from tests.support.karpenter_stacks import MODES

TYPE, ZONE = "node.kubernetes.io/instance-type", "topology.kubernetes.io/zone"
CAPACITY, NODE_POOL = "karpenter.sh/capacity-type", "karpenter.sh/nodepool"
ON_DEMAND = (CAPACITY, "In", "on-demand")
CLASSES = {
    "eks": ("karpenter.k8s.aws", "EC2NodeClass", {"blockDeviceMappings": [{"ebs": {"volumeSize": "300Gi"}}]}),
    "auto": ("eks.amazonaws.com", "NodeClass", {"ephemeralStorage": {"size": "300Gi"}}),
    "aks": ("karpenter.azure.com", "AKSNodeClass", {"osDiskSizeGB": 300}),
}
SIZES = {"eks": ["g6.12xlarge", "g6.2xlarge"], "aks": ["Standard_NC64as_T4_v3", "Standard_NC8as_T4_v3"]}


def with_class(flavour, name, *rules, **more):
    """Return a NodePool and its class."""
    group, kind, spec = CLASSES[flavour]
    pool = node_pool(name, *rules, **more)
    pool["spec"]["template"]["spec"]["nodeClassRef"] = {"group": group, "kind": kind, "name": "own"}
    return [pool, {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": "own"}, "spec": spec}]


def karpenter_node(kind, pool, machine, labels=None, **more):
    own = {"eks.amazonaws.com/nodegroup": "", "kubernetes.azure.com/agentpool": "", CAPACITY: "on-demand"}
    return node(kind, pool, machine, labels=own | {NODE_POOL: pool} | (labels or {}), **more)


@pytest.mark.parametrize("flavour", CLASSES)
def test_a_node_pool_without_nodes_is_imported_and_its_later_nodes_match(flavour, tmp_path):
    kind = flavour.replace("auto", "eks")
    zone, taints = {"eks": "us-east-1a", "aks": "eastus-1"}[kind], ["nvidia.com/gpu=true:NoSchedule"]
    rules = [(TYPE, "In", *SIZES[kind]), ON_DEMAND, (ZONE, "In", zone), ("tier", "In", "gold")]
    objects = with_class(flavour, "gpu", *rules, labels={"team": "ml"}, taints=taints, limits={"nodes": 5})
    stack, notes = imported(tmp_path, objects)
    assert stack["pools"]["gpu"].items() >= {
        "existing": "gpu",
        "machine": SIZES[kind],
        "disk_gb": 300,
        "max": 5,
        "zones": [zone.removeprefix("eastus-")],
        "labels": {NODE_POOL: "gpu", "team": "ml", "tier": "gold"},
        "taints": taints,
    }.items()  # fmt: skip
    assert stack["cluster"]["kind"] == kind
    assert stack["cluster"].get("karpenter") == MODES.get(flavour)
    assert ("Auto Mode" in notes) == (flavour == "auto")
    labels = {"team": "ml", "tier": "gold"}
    nodes = [
        karpenter_node(kind, "gpu", machine, labels, number=number, taints=taints, disk_gb=300)
        for number, machine in enumerate(SIZES[kind])
    ]
    assert drift(checked(tmp_path / "imported.yaml", nodes)) == []


def test_a_node_pool_says_more_than_its_one_running_node(tmp_path):
    rules = [("karpenter.k8s.aws/instance-category", "In", "c", "m"), ("kubernetes.io/arch", "In", "amd64")]
    (tmp_path / "pools.yaml").write_text(yaml.safe_dump_all(with_class("eks", "any", *rules, limits={"cpu": 64})))
    nodes = [karpenter_node("eks", "any", "m6i.xlarge", {"karpenter.k8s.aws/ec2nodeclass": "own"})]
    alone, notes = imported(tmp_path, nodes)
    assert (alone["pools"]["any"]["machine"], "--manifests" in notes) == ("m6i.xlarge", True)

    stack, notes = imported(tmp_path, nodes, "--manifests", tmp_path / "pools.yaml")
    pool = stack["pools"]["any"]
    assert (pool["spot"], pool["spot_for"], pool["disk_gb"], pool.get("zones")) == (True, "all", 150, None)
    assert "lists the largest" in notes
    (planned,) = assessed(stack).plan.pools
    assert [size.hardware.machine.vcpus for size in planned.sizes] == [64, 4]


def test_what_a_pool_cannot_describe_is_said(tmp_path):
    objects = [
        *with_class("eks", "mixed", (TYPE, "In", "g4dn.xlarge", "p5.48xlarge"), ON_DEMAND)[:1],
        *with_class("eks", "neuron", ("karpenter.k8s.aws/instance-family", "In", "trn1"))[:1],
        *with_class("eks", "paused", limits={"cpu": 0})[:1],
        *with_class("eks", "system", ON_DEMAND, taints=["CriticalAddonsOnly:NoSchedule"])[:1],
    ]
    (tmp_path / "pools.yaml").write_text(yaml.safe_dump_all(objects))
    result = run("import", "--manifests", tmp_path / "pools.yaml")
    assert list(yaml.safe_load(result.stdout)["config"]["flyte-fleet:pools"]) == ["mixed"]
    notes = " ".join(result.stderr.split())
    for words in ("H100 on amd64", "neuron is left out", "its limits allow none", "system is left out", "is a guess"):
        assert words in notes
    assert "NodePool system has no node" not in notes


def test_no_note_says_that_a_listed_size_is_left_out(tmp_path):
    nodes = [karpenter_node("eks", "gpu", machine, number=number) for number, machine in enumerate(SIZES["eks"])]
    assert "only the smallest" in imported(tmp_path, nodes, "--kind", "eks")[1]
    stack, notes = imported(tmp_path, nodes + with_class("eks", "gpu", (TYPE, "In", *SIZES["eks"]), ON_DEMAND))
    assert (stack["pools"]["gpu"]["machine"], "only the smallest" in notes) == (SIZES["eks"], False)


def test_a_spot_node_pool_on_aks_has_only_the_taints_that_it_declares(tmp_path):
    rules = [(TYPE, "In", "Standard_D8s_v5"), (CAPACITY, "In", "spot")]
    imported(tmp_path, with_class("aks", "cheap", *rules))
    nodes = [karpenter_node("aks", "cheap", "Standard_D8s_v5", {CAPACITY: "spot"}, disk_gb=300)]
    assert drift(checked(tmp_path / "imported.yaml", nodes)) == []


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([with_class("eks", "a")[1] | {"spec": {"blockDeviceMappings": [{"ebs": {"volumeSize": "big"}}]}}], "invalid"),
        ([with_class("aks", "a")[1] | {"spec": {"osDiskSizeGB": "big"}}], "osDiskSizeGB"),
        (with_class("eks", "a")[1:], "no node and no NodePool"),
        ([node_pool("a") | {"kind": "NODEPOOL"}, with_class("eks", "a")[1]], "no node and no NodePool"),
        ([{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}], "has no NodePool"),
        ([node_pool("a") | {"kind": []}], "has no NodePool"),
    ],
)
def test_a_bad_listing_is_refused(objects, words, tmp_path):
    (tmp_path / "pools.yaml").write_text(dump({"kind": "List", "items": objects}))
    result = run("import", "--manifests", tmp_path / "pools.yaml")
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def planned_nodes(data):
    """Return every node that the stack's pools could have, as kubectl prints it."""
    return [
        {
            "kind": "Node",
            "metadata": {"name": one.name, "labels": dict(one.labels)},
            "spec": {"taints": [each.manifest() for each in one.taints]},
            "status": {"capacity": write_amounts(one.capacity), "allocatable": write_amounts(one.allocatable)},
        }
        for pool in assessed(data).plan.pools
        for one in pool.nodes
    ]


def own_fleet(kind, **edits):
    pool = {"provisioner": "karpenter", "machine": SIZES[kind], "max": 4, "labels": {"team": "ml"}}
    other = {"machine": SIZES[kind][0], "max": 1}
    return fleet(kind, pools={"gpu": pool | edits, "group": other}, cluster={"karpenter": MODES[kind]})


def found_on(tmp_path, data, nodes):
    """Return the findings that the nodes add."""
    stack = write_stack(tmp_path, data)
    before = checked(stack)
    return [one for one in checked(stack, nodes) if one not in before]


@pytest.mark.parametrize("kind", MODES)
def test_every_size_of_the_fleet_s_own_pool_is_known(kind, tmp_path):
    nodes = planned_nodes(own_fleet(kind))
    assert found_on(tmp_path, own_fleet(kind), nodes) == []
    # With only a small node running, Karpenter can still start a large one.
    workloads = {"workloads": {"big": {"gpus": 4, "expect": ["gpu", "group"]}}}
    assert found_on(tmp_path, own_fleet(kind) | workloads, nodes[1:]) == []
    assert found_on(tmp_path, own_fleet(kind, draining=True), nodes) == []
    nodes[0]["status"]["allocatable"]["nvidia.com/gpu"] = "1"
    assert [one["id"] for one in drift(found_on(tmp_path, own_fleet(kind), nodes))] == ["drift-gpus"]


@pytest.mark.parametrize(
    ("edit", "finding_id"),
    [
        ({"labels": {"team": "vision"}}, "drift-label"),
        ({"taints": ["new=yes:NoSchedule"]}, "drift-taint"),
        ({"machine": SIZES["eks"][1]}, "drift-machine"),
    ],
)
def test_nodes_from_before_an_edit_are_explained(edit, finding_id, tmp_path):
    (found,) = drift(found_on(tmp_path, own_fleet("eks", **edit), planned_nodes(own_fleet("eks"))))
    assert (found["id"], "older than an edit" in found["message"]) == (finding_id, True)


def test_a_node_pool_that_the_stack_lacks_is_reported(tmp_path):
    nodes = planned_nodes(own_fleet("eks"))
    stray = copy.deepcopy(nodes[0])
    stray["metadata"]["name"] = "stray"
    stray["metadata"]["labels"] |= {NODE_POOL: "gone", "flyte-fleet/pool": "gone"}
    assert [one["id"] for one in found_on(tmp_path, own_fleet("eks"), [*nodes, stray])] == ["drift-unknown-pool"]


@pytest.mark.parametrize(
    ("kind", "keys", "fixes"),
    [
        ("eks", {}, {"gpu": "delete nodeclaim", "group": "node_version"}),
        ("eks", {"node_version": "1.36"}, {"gpu": "delete nodeclaim", "group": "pulumi up"}),
        ("eks", {"node_version": "1.35"}, {"gpu": "delete nodeclaim"}),
        ("aks", {}, {"gpu": "delete nodeclaim"}),
    ],
)
def test_nodes_that_lag_the_cluster_are_named(kind, keys, fixes, tmp_path):
    data = own_fleet(kind)
    data["pools"]["group"] |= keys
    nodes = planned_nodes(data)
    for version, expected in (("v1.36.1", {}), ("v1.35.9-eks-113cf36", fixes)):
        for each in nodes:
            each["status"]["nodeInfo"] = {"kubeletVersion": version}
        found = {one["pool"]: one for one in found_on(tmp_path, data, nodes)}
        assert {pool: one["id"] for pool, one in found.items()} == dict.fromkeys(expected, "nodes-behind")
        assert all(words in found[pool]["fix"] for pool, words in expected.items())


def test_old_nodes_of_a_karpenter_pool_are_reported_at_the_pool(tmp_path):
    nodes = planned_nodes(own_fleet("eks"))
    nodes[0]["status"]["nodeInfo"] = {"kubeletVersion": "v1.35.9"}
    (found,) = found_on(tmp_path, own_fleet("eks"), nodes)
    assert (found["id"], "node_version" in str(found)) == ("nodes-behind", False)


def test_a_node_with_the_cloud_s_pool_label_too_belongs_to_its_node_pool(tmp_path):
    nodes = [
        karpenter_node("eks", "any", "m6i.xlarge", {"eks.amazonaws.com/nodegroup": "group"}),
        node("eks", "group", "m6i.4xlarge"),
    ]
    stack, _ = imported(tmp_path, nodes)
    assert {name: pool["machine"] for name, pool in stack["pools"].items()} == {
        "any": "m6i.xlarge",
        "group": "m6i.4xlarge",
    }
    assert drift(checked(tmp_path / "imported.yaml", nodes)) == []


@pytest.mark.parametrize(
    ("machines", "limits", "most", "is_noted"),
    [
        (["g6.2xlarge"], {"cpu": 36}, 4, False),
        (["g6.2xlarge", "g6.4xlarge"], {"nvidia.com/gpu": 3}, 3, False),
        (["g6.2xlarge", "g6.4xlarge"], {"nodes": 4, "cpu": 64}, 4, False),
        (["g6.2xlarge", "g6.4xlarge"], {"nodes": 9, "cpu": 64}, 9, True),
        (["g6.2xlarge", "g6.12xlarge"], {"nvidia.com/gpu": 4}, None, True),
        (["m6i.xlarge"], {"nvidia.com/gpu": 0}, None, False),
        (["m6i.xlarge"], {"vpc.amazonaws.com/efa": 2}, None, True),
    ],
)
def test_a_limit_becomes_max_or_a_note(machines, limits, most, is_noted, tmp_path):
    stack, notes = imported(tmp_path, with_class("eks", "p", (TYPE, "In", *machines), ON_DEMAND, limits=limits))
    assert (stack["pools"]["p"].get("max"), "NodePool's limit" in notes) == (most, is_noted)


@pytest.mark.parametrize("limits", [{"nodes": 0}, {"cpu": 0}])
def test_a_node_pool_that_can_start_no_node_is_said_to_be_closed(limits, tmp_path):
    running = node("eks", "p", "m6i.xlarge")
    running["metadata"]["labels"]["karpenter.sh/nodepool"] = "p"
    objects = with_class("eks", "p", (TYPE, "In", "m6i.xlarge"), ON_DEMAND, limits=limits)
    assert "limits allow no new node" in imported(tmp_path, [running, *objects])[1]


@pytest.mark.parametrize(("machine", "has_disks"), [("g6.2xlarge", True), ("m6i.2xlarge", False)])
def test_a_class_s_local_disks_become_local_ssd_or_a_note(machine, has_disks, tmp_path):
    pool, its_class = with_class("eks", "p", (TYPE, "In", machine), ON_DEMAND)
    stack, notes = imported(tmp_path, [pool, its_class | {"spec": {"instanceStorePolicy": "RAID0"}}])
    assert ("local_ssd" in stack["pools"]["p"], "`local_ssd` is left out" in notes) == (has_disks, not has_disks)


@pytest.mark.parametrize(
    ("count", "gpus", "pages", "is_kept"),
    [(32, 8, 10256, True), (1, 8, 10256, False), (32, 16, 10256, False), (0, 8, 10256, False), (32, 8, 0, False)],
)
def test_advertised_efa_becomes_fabric_or_a_note(count, gpus, pages, is_kept, tmp_path):
    nodes = [node("eks", "train", "p5.48xlarge", gpus=gpus)]
    nodes[0]["status"]["allocatable"] |= {"vpc.amazonaws.com/efa": str(count), "hugepages-2Mi": f"{pages}Mi"}
    stack, notes = imported(tmp_path, nodes)
    assert ("fabric" in stack["pools"]["train"], "`fabric` is left out" in notes) == (
        is_kept,
        count > 0 and not is_kept,
    )
    assert drift(checked(tmp_path / "imported.yaml", nodes)) == []


def test_what_is_said_of_node_pools_alone_is_true(tmp_path):
    _, notes = imported(tmp_path, with_class("auto", "any", ("kubernetes.io/arch", "In", "amd64")))
    for words in ("only NodePools were given", "allows both spot and on-demand", "EKS Auto Mode ends nodes"):
        assert words in notes
    assert not any(words in notes for words in ("a node listing", "only some of its nodes", "Remove any"))
    fixes = [one["fix"] for one in checked(tmp_path / "imported.yaml") if "the taint" in one["fix"]]
    assert fixes
    assert all("`Drifted`" in fix and "Keep one of the cluster's pools untainted" in fix for fix in fixes)
