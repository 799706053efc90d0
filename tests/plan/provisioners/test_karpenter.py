"""The objects of a Karpenter pool, and the values that keep its tasks safe."""

from itertools import permutations
from pathlib import Path

import pytest

from flyte_fleet.documents.document import Document
from flyte_fleet.findings import FleetError, has_errors
from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.kube.quantity import GIB, MIB, Quantity
from flyte_fleet.placement.placer import Placer
from flyte_fleet.plan.planner import make_plan
from flyte_fleet.spec.fields import Deferred, mask_deferred
from flyte_fleet.spec.reading import declare
from tests.support.fleets import KARPENTER, MACHINES, assessed, fleet, k8s_values, karpenter_fleet, mixed_fleet
from tests.support.karpenter_stacks import karpenter_foundation

CLOUDS = pytest.mark.parametrize("kind", KARPENTER)
SUBNET = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/n/subnets/a"
SMALL = TaskResources(cpu=Quantity.parse("1"), memory=Quantity.parse("1Gi"))
DO_NOT_DISRUPT, SAFE_TO_EVICT = "karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/safe-to-evict"


def specs(kind="eks", cluster=None, **pool):
    """Return the `spec` of one pool's node class and of its NodePool."""
    pools = {"p": {"machine": MACHINES[kind][0], "max": 3, **pool}}
    plan = assessed(karpenter_fleet(kind, pools=pools, cluster=cluster)).plan
    return [one["spec"] for one in plan.pool_manifests["p"]]


def allowed(node_pool):
    return {rule["key"]: rule.get("values", rule["operator"]) for rule in node_pool["template"]["spec"]["requirements"]}


def ids(assessment):
    return [(found.id, found.pool) for found in assessment.findings]


@CLOUDS
def test_a_nodepool_has_the_labels_and_taints_of_the_node_group(kind):
    keys = {"machine": MACHINES[kind][1], "max": 3, "spot": True, "opt_in": True, "labels": {"team": "ml"}}
    keys["taints"] = ["slow:NoSchedule"]
    [group] = assessed(fleet(kind, pools={"p": keys})).plan.pools
    template = specs(kind, **keys)[1]["template"]
    assert template["metadata"]["labels"] == group.labels
    declared = [(one["key"], one.get("value", ""), one["effect"]) for one in template["spec"]["taints"]]
    assert declared == list(group.nodes[0].taints)
    # The CRD refuses an empty value.
    assert {"key": "slow", "effect": "NoSchedule"} in template["spec"]["taints"]


@CLOUDS
def test_nodes_have_karpenters_labels_and_not_a_node_groups(kind):
    plan = assessed(karpenter_fleet(kind, pools={"p": {"machine": MACHINES[kind][0], "max": 1, "spot": True}})).plan
    labels = plan.pools[0].nodes[0].labels
    assert (labels["karpenter.sh/nodepool"], labels["karpenter.sh/capacity-type"]) == ("p", "spot")
    assert not labels.keys() & {plan.declaration.platform.pool_label, "eks.amazonaws.com/capacityType"}
    assert plan.created_pools == ()


@CLOUDS
def test_karpenter_may_remove_only_empty_nodes(kind):
    node_pool = specs(kind)[1]
    assert node_pool["template"]["spec"]["expireAfter"] == "Never"
    assert "terminationGracePeriod" not in node_pool["template"]["spec"]
    assert node_pool["disruption"]["consolidationPolicy"] == "WhenEmpty"
    budgets = {reason: one["nodes"] for one in node_pool["disruption"]["budgets"] for reason in one["reasons"]}
    assert budgets == {"Drifted": "0", "Underutilized": "0", "Empty": "100%"}


def test_max_limits_the_nodes_and_the_cpus_of_the_largest_size():
    node_pool = specs(machine=["g5.16xlarge", "g5.12xlarge", "g5.xlarge"], zones=["us-east-1b"])[1]
    assert node_pool["limits"] == {"nodes": "3", "cpu": "192"}
    assert allowed(node_pool)["node.kubernetes.io/instance-type"] == ["g5.12xlarge", "g5.16xlarge", "g5.xlarge"]
    assert allowed(node_pool)["topology.kubernetes.io/zone"] == ["us-east-1b"]
    assert allowed(specs("aks", zones=["2"])[1])["topology.kubernetes.io/zone"] == ["eastus-2"]


@CLOUDS
def test_a_smaller_pool_is_heavier(kind):
    compared = 0
    for seed in range(6):
        plan = make_plan(declare(Document(mixed_fleet(seed, kind, 1, pools=40)), Path()))
        weights = {name: node_pool["spec"]["weight"] for name, (_, node_pool) in plan.pool_manifests.items()}
        assert all(1 <= weight <= 100 for weight in weights.values())
        for one, other in permutations(plan.karpenter_pools, 2):
            if one.traits.is_smaller_than(other.traits):
                compared += 1
                assert weights[one.name] > weights[other.name]
    assert compared > 50
    assert specs(kind, spot=True)[1]["weight"] > specs(kind)[1]["weight"]


def test_the_ec2_class_names_the_role_the_subnets_and_the_clusters_security_group():
    identity = "arn:aws:iam::123456789012:role/teams/ml/nodes"
    node_class, node_pool = specs(node_identity=identity, disk_gb=321, reservation="cr-0a")
    assert node_class["role"] == "nodes"
    assert node_class["subnetSelectorTerms"] == [{"id": "subnet-0a"}, {"id": "subnet-0b"}]
    assert node_class["securityGroupSelectorTerms"] == [{"tags": {"aws:eks:cluster-name": "ml"}}]
    assert node_class["blockDeviceMappings"][0]["ebs"]["volumeSize"] == "321Gi"
    assert node_class["capacityReservationSelectorTerms"] == [{"id": "cr-0a"}]
    assert allowed(node_pool)["karpenter.sh/capacity-type"] == ["reserved"]


def test_the_ec2_class_has_the_fabric_and_a_placement_group_unless_the_machines_are_reserved():
    keys = {"machine": "p5.48xlarge", "zones": ["us-east-1a"], "fabric": True}
    node_class = specs(**keys)[0]
    first, *others = node_class["networkInterfaces"]
    assert first == {"networkCardIndex": 0, "deviceIndex": 0, "interfaceType": "interface"}
    assert [(one["networkCardIndex"], one["interfaceType"]) for one in others] == [(n, "efa-only") for n in range(32)]
    assert node_class["placementGroupSelector"] == {"name": "flyte-fleet-ml-p-us-east-1a"}
    assert [term["tags"].get("flyte-fleet/fabric") for term in node_class["securityGroupSelectorTerms"]] == [None, "p"]
    node_class, node_pool = specs(**keys, capacity_block="cr-0a1b2c3d4e5f60718")
    assert "placementGroupSelector" not in node_class
    assert node_class["capacityReservationSelectorTerms"] == [{"id": "cr-0a1b2c3d4e5f60718"}]
    assert allowed(node_pool)["karpenter.sh/capacity-type"] == ["reserved"]


def test_the_ec2_class_has_local_disks_and_fast_pulls():
    node_class = specs(machine="g6.2xlarge", fast_pull=True)[0]
    assert "FastImagePull: true" in node_class["userData"]
    assert node_class["blockDeviceMappings"][0]["ebs"]["throughput"] == 600
    node_class = specs(machine="g6.2xlarge", local_ssd=True)[0]
    assert (node_class["instanceStorePolicy"], node_class.get("userData")) == ("RAID0", None)


def test_each_size_has_its_own_local_disks():
    pools = {"p": {"machine": ["g6.2xlarge", "g6.12xlarge"], "max": 1, "local_ssd": True}}
    pools["cpu"] = {"machine": "m6i.xlarge", "max": 1}
    placer = Placer(assessed(karpenter_fleet(pools=pools, flyte={"fail_fast": True})).plan.installation)
    fitting, hopeless = (
        placer.place(Task(TaskResources(1, ephemeral_storage=Quantity.parse(size)))) for size in ("2Ti", "4Ti")
    )
    assert fitting.eligible == ("p",)
    assert hopeless.denied.by == "fleet"


def test_the_aks_class_has_the_disk_and_the_subnet():
    node_class = specs("aks", subnets=[SUBNET], disk_gb=64)[0]
    assert (node_class["osDiskSizeGB"], node_class["vnetSubnetID"]) == (64, SUBNET)


def test_a_class_that_is_made_from_outputs_is_masked_and_can_be_resolved():
    derived = specs(cluster={"subnets": Deferred("output"), "node_identity": Deferred("output")})[0]
    assert (mask_deferred(derived)["role"], mask_deferred(derived)["subnetSelectorTerms"]) == (
        "<secret>",
        [{"id": "<secret>"}],
    )
    known = {"subnets": ["subnet-0b", "subnet-0a"], "node_identity": "arn:aws:iam::123456789012:role/ml-nodes"}
    assert derived.compute(derived.value | known) == specs()[0]


def test_a_class_without_its_inputs_is_a_warning_when_nothing_is_deployed():
    data = karpenter_fleet(deploy="none", cluster={"subnets": None, "autoscaler": None})
    assert ids(assessed(data)) == [("node-class-guessed", None)]
    assert ids(assessed(karpenter_fleet(deploy="none", cluster={"autoscaler": None}))) == []


@pytest.mark.parametrize(("kind", "memory_mib"), [("eks", 65536 - 4916 - 255 - 11 * 234 - 100), ("aks", 54259)])
def test_a_pool_offers_no_more_than_karpenter_expects_of_a_machine_that_it_has_not_seen(kind, memory_mib):
    [pool] = assessed(karpenter_fleet(kind, pools={"p": {"machine": MACHINES[kind][0], "max": 1}})).plan.pools
    assert pool.nodes[0].allocatable["memory"] == memory_mib * MIB
    assert pool.traits.assured["memory"] <= memory_mib * MIB - GIB


def test_a_task_that_karpenter_thinks_too_large_for_a_pool_is_not_routed_to_it():
    pools = {"small": {"machine": "Standard_D16s_v5", "max": 1}, "large": {"machine": "Standard_D32s_v5", "max": 1}}
    task = Task(TaskResources(memory=Quantity.parse("54Gi")))
    assert Placer(assessed(fleet("aks", pools=pools)).plan.installation).place(task).eligible == ("small",)
    assert Placer(assessed(karpenter_fleet("aks", pools=pools)).plan.installation).place(task).eligible == ("large",)


def test_a_list_costs_its_dearest_size_and_holds_what_any_size_holds():
    pools = {"p": {"machine": ["g5.16xlarge", "g5.12xlarge"], "max": 2}}
    workloads = {"wide": {"gpus": 1, "cpu": 60, "replicas": 2}, "many": {"gpus": 4, "replicas": 2}}
    assessment = assessed(karpenter_fleet(pools=pools, workloads=workloads, flyte={"fail_fast": True}))
    assert not has_errors(assessment.findings)
    dearest = assessed(fleet("eks", pools={"p": {"machine": "g5.12xlarge", "max": 2}}))
    assert assessment.cost.month("peak").dollars == dearest.cost.month("peak").dollars
    workloads["many"]["replicas"] = 3
    assert has_errors(assessed(karpenter_fleet(pools=pools, workloads=workloads)).findings)


def annotations(data):
    return Placer(assessed(data).plan.installation).place(Task(SMALL)).pod["metadata"]["annotations"]


@pytest.mark.parametrize("version", ["1.13.2", "1.16.8", "2.0.42"])
@pytest.mark.parametrize("theirs", [{"example.com/Team": "ml"}, [{"example.com/Team": "ml"}]])
def test_tasks_are_annotated_for_both_autoscalers_and_keep_the_users_annotations(version, theirs):
    data = karpenter_fleet(flyte={"version": version, **k8s_values(default_annotations=theirs)})
    assert annotations(data) == {DO_NOT_DISRUPT: "true", SAFE_TO_EVICT: "false", "example.com/Team": "ml"}
    assert not has_errors(assessed(data).findings)


def test_only_a_fleet_with_a_karpenter_pool_gets_the_annotation_and_it_cannot_be_turned_off():
    assert annotations(fleet("eks", cluster={"karpenter": "self-managed"})) == {SAFE_TO_EVICT: "false"}
    theirs = {"p": {"machine": "m6i.xlarge", "existing": "p", "labels": {"karpenter.sh/nodepool": "p"}}}
    assert DO_NOT_DISRUPT in annotations(karpenter_fleet(pools=theirs))
    assert DO_NOT_DISRUPT not in annotations(fleet("eks", pools=theirs))
    with pytest.raises(FleetError, match="do-not-disrupt has to be"):
        assessed(karpenter_fleet(flyte=k8s_values(default_annotations={DO_NOT_DISRUPT: "false"})))


@CLOUDS
@pytest.mark.parametrize("minor", [33, 36])
@pytest.mark.parametrize("closing", [{"draining": True}, {"max": 0}])
def test_a_closed_pool_starts_no_node_and_no_new_task_reaches_the_nodes_from_before(kind, minor, closing):
    pool = {"machine": MACHINES[kind][0], "max": 3}
    before = assessed(karpenter_fleet(kind, 1, minor, {"old": pool, "new": pool})).plan
    after = assessed(karpenter_fleet(kind, 1, minor, {"old": pool | closing, "new": pool}))
    assert not has_errors(after.findings)
    assert after.plan.pool_manifests["old"][1]["spec"]["limits"] == {"nodes": "0", "cpu": "0"}
    assert after.plan.installation.pools == before.installation.pools
    placer = Placer(after.plan.installation)
    assert placer.place(Task(SMALL)).eligible == ("new",)
    assert placer.place(Task(SMALL, node_selector={"kubernetes.io/os": "linux"})).eligible == ("new",)
    assert placer.place(Task(SMALL, pod_template_name="old")).eligible == ()
    # With the routing policy, Flyte's server is left alone.
    assert (after.plan.overlay == before.overlay) == (minor == 36)


def test_before_the_routing_policy_a_pool_is_closed_in_each_of_the_users_affinity_terms():
    terms = [{"matchExpressions": [{"key": "kubernetes.io/os", "operator": op}]} for op in ("DoesNotExist", "Exists")]
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    pool = {"machine": "m6i.4xlarge", "max": 3}
    pools = {"old": pool | {"draining": True}, "new": pool}
    assert ids(assessed(karpenter_fleet("eks", 1, 33, pools, k8s_values(default_affinity=affinity)))) == []
    # Flyte makes a template's terms alternatives to the fleet's, and the proof notices.
    escaping = {"pod_template": {"affinity": affinity}}
    assert ("closed-pool-open", "old") in ids(assessed(karpenter_fleet("eks", 1, 33, pools, escaping)))
    assert ("closed-pool-open", "old") not in ids(assessed(karpenter_fleet("eks", 1, 36, pools, escaping)))


@pytest.mark.parametrize(
    ("labels", "key", "is_preferred"),
    [
        ({"flyte-fleet/capacity": "spot"}, "flyte-fleet/capacity", True),
        ({"karpenter.sh/nodepool": "theirs", "karpenter.sh/capacity-type": "spot"}, "karpenter.sh/capacity-type", True),
        ({}, "flyte-fleet/capacity", False),
    ],
)
def test_the_spot_preference_uses_a_label_that_karpenters_nodes_have(labels, key, is_preferred):
    pool = {"machine": "m6i.4xlarge", "max": 3}
    theirs = pool | {"existing": "theirs", "spot": True, "labels": labels}
    assessment = assessed(karpenter_fleet(pools={"cpu": pool, "spot": pool | {"spot": True}, "theirs": theirs}))
    assert Placer(assessment.plan.installation).table.spot == [key, "spot"]
    fixes = {found.pool: found.fix for found in assessment.findings if found.id == "spot-not-preferred"}
    assert list(fixes) == ([] if is_preferred else ["theirs"])
    assert all("flyte-fleet/capacity=spot" in fix for fix in fixes.values())


@pytest.mark.parametrize("minor", [33, 36])
def test_no_pod_gets_a_rule_that_node_auto_provisioning_refuses(minor):
    pools = {
        "cpu": {"machine": "Standard_D8s_v5", "max": 3},
        "large": {"machine": "Standard_D32s_v5", "existing": "large", "labels": {"flyte-fleet/role": "task"}},
        "gpu": {"machine": "Standard_NC8as_T4_v3", "existing": "gpu", "taints": ["nvidia.com/gpu=present:NoSchedule"]},
    }
    assessment = assessed(karpenter_fleet("aks", 1, minor, pools))
    assert not has_errors(assessment.findings)
    assert "agentpool" not in str(Placer(assessment.plan.installation).place(Task(SMALL)).admitted)
    assert any("flyte-fleet/pool=large" in found.fix for found in assessment.findings) == (minor == 36)


def test_no_pod_can_make_a_node_pass_for_a_node_groups():
    assert allowed(specs()[1])["eks.amazonaws.com/nodegroup"] == "DoesNotExist"
    # Azure's CRD refuses that cloud's pool label in a requirement.
    assert "DoesNotExist" not in allowed(specs("aks")[1]).values()


def with_their_node_pool(kind="eks", **labels):
    pool = {"machine": MACHINES[kind][1], "max": 3}
    theirs = pool | {"existing": "gpus", "labels": {"karpenter.sh/nodepool": "gpus"} | labels}
    return assessed(karpenter_fleet(kind, pools={"ours": pool, "theirs": theirs}))


def test_an_existing_nodepool_needs_the_fleets_pool_label():
    assert ("nodepool-unlabelled", "theirs") in ids(with_their_node_pool())
    assert ("nodepool-unlabelled", "theirs") not in ids(with_their_node_pool(**{"flyte-fleet/pool": "theirs"}))


@CLOUDS
def test_an_existing_nodepool_offers_no_more_than_karpenter_expects(kind):
    ours, theirs = with_their_node_pool(kind).plan.pools
    assert theirs.nodes[0].allocatable["memory"] == ours.nodes[0].allocatable["memory"]


@pytest.mark.parametrize("labels", [{}, {"flyte-fleet/pool": "theirs"}])
def test_the_device_plugin_stays_off_an_existing_nodepool(labels):
    (plugin,) = with_their_node_pool(**labels).plan.device_plugin
    assert "{'key': 'karpenter.sh/nodepool', 'operator': 'NotIn', 'values': ['gpus']}" in str(plugin)


def test_only_a_foundation_on_aks_has_cilium():
    def template(stack):
        return assessed(stack).plan.pool_manifests["cpu"][1]["spec"]["template"]

    with_cilium = template(karpenter_foundation("aks"))
    assert with_cilium["metadata"]["labels"]["kubernetes.azure.com/ebpf-dataplane"] == "cilium"
    assert [taint["key"] for taint in with_cilium["spec"]["startupTaints"]] == ["node.cilium.io/agent-not-ready"]
    assert "cilium" not in str([template(karpenter_fleet("aks")), template(karpenter_foundation("eks"))])


def test_pools_that_get_in_each_others_way_are_named():
    group = {"machine": "m6i.4xlarge", "max": 3, "provisioner": "node-group"}
    twins = {"group": group, "new": {"machine": "m6i.4xlarge", "max": 3}}
    assert ids(assessed(karpenter_fleet(pools=twins))) == [("two-autoscalers", "new")]
    assert ids(assessed(karpenter_fleet(pools=twins | {"group": group | {"draining": True}}))) == []
    around = {"group": group, "new": {"machine": ["m6i.xlarge", "m6i.8xlarge"], "max": 3}}
    assert ids(assessed(karpenter_fleet(pools=around))) == [("pool-sizes-overlap", "new")]
