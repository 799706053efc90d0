"""The keys that a Karpenter pool needs, and those that it cannot honour."""

import pytest

from flyte_fleet.findings import FleetError
from flyte_fleet.kube.scheduling import filter_failures
from tests.support.fleets import MACHINES, assessed, fleet, karpenter_fleet

THEIRS = {"machine": "m6i.xlarge", "existing": "p", "labels": {"karpenter.sh/nodepool": "p"}}

SUBNET = "/subscriptions/s/resourceGroups/{}/providers/Microsoft.Network/virtualNetworks/n/subnets/a"


def one_pool(kind="eks", cluster=None, **pool):
    return karpenter_fleet(kind, pools={"p": {"machine": MACHINES[kind][0], "max": 3, **pool}}, cluster=cluster)


@pytest.mark.parametrize(
    ("data", "key", "words"),
    [
        (one_pool(cluster={"karpenter": None}), "pools.p.provisioner", "karpenter: self-managed"),
        (one_pool("aks", {"karpenter": None}), "pools.p.provisioner", "karpenter: node-auto-provisioning"),
        (one_pool("aks", {"karpenter": "self-managed"}), "cluster.karpenter", "node-auto-provisioning"),
        (one_pool(cluster={"karpenter": "node-auto-provisioning"}), "cluster.karpenter", "self-managed"),
        (one_pool(cluster={"karpenter": "auto-mode"}), "cluster.karpenter", "`existing`"),
        (one_pool(provisioner="EKS_Auto_Mode"), "pools.p.provisioner", "`existing`"),
        (fleet(cluster={"karpenter": "self-managed"}), "cluster.karpenter", "EKS and AKS"),
        (
            fleet(pools={"p": {"machine": "n2-standard-8", "max": 1, "provisioner": "karpenter"}}),
            "pools.p.provisioner",
            "EKS and AKS",
        ),
        (fleet("gke-autopilot", pools={"p": {"provisioner": "karpenter"}}), "pools.p.provisioner", "EKS and AKS"),
        (one_pool(existing="x", provisioner="karpenter"), "pools.p.provisioner", "existing pool"),
        (one_pool(min=1), "pools.p.min", "provisioner: node-group"),
        (one_pool(max=None), "pools.p.max", "no max"),
        (one_pool(machine="p4d.24xlarge", partition="1g.5gb"), "pools.p.partition", "provisioner: node-group"),
        (one_pool(machine="g6.xlarge", time_slices=2), "pools.p.time_slices", "provisioner: node-group"),
        (one_pool(overrides={"tags": {"a": "b"}}), "pools.p.overrides", "provisioner: node-group"),
        (one_pool("aks", reservation="group"), "pools.p.reservation", "provisioner: node-group"),
        (one_pool(reservation="mine"), "pools.p.reservation", "cr-"),
        (one_pool(cluster={"subnets": ["private"]}), "cluster.subnets", "subnet-"),
        (one_pool(subnets=[f"subnet-{number}" for number in range(31)]), "pools.p.subnets", "at most 30"),
        (one_pool("aks", subnets=["nodes"]), "pools.p.subnets", "/subscriptions/"),
        (one_pool("aks", subnets=[SUBNET.format("gruppe-ü")]), "pools.p.subnets", "resource group"),
        (one_pool("aks", subnets=[SUBNET.format("group.")]), "pools.p.subnets", "resource group"),
        (one_pool(node_identity="arn:aws:iam::123456789012:role/"), "pools.p.node_identity", "role's name"),
        (one_pool(machine=["g5.xlarge", "g6.xlarge"]), "pools.p.machine", "one kind of accelerator"),
        (one_pool(machine=["g5.xlarge", "m6i.xlarge"]), "pools.p.machine", "no GPU"),
        (one_pool(machine=["m7g.xlarge", "m6i.xlarge"]), "pools.p.machine", "arm64"),
        (one_pool(machine=["a.x", "b.x"], shape={"cpu": 4, "memory": "8Gi"}), "pools.p.shape", "one machine type"),
        (one_pool("aks", machine="Standard_B2ts_v2"), "pools.p.machine", "too small"),
        (one_pool("aks", machine="Standard_E64is_v3"), "pools.p.machine", "never starts"),
        (one_pool(labels={"karpenter.sh/nodepool": "x"}), "pools.p.labels", "reserved for Karpenter"),
        (one_pool(labels={"mykarpenter.k8s.aws/x": "x"}), "pools.p.labels", "reserved for Karpenter"),
        (one_pool("aks", labels={"karpenter.azure.com/x": "x"}), "pools.p.labels", "reserved for Karpenter"),
        (one_pool("aks", labels={"agentpool": "x"}), "pools.p.labels", "reserved for"),
        (one_pool(labels={f"l{number}": "x" for number in range(95)}), "pools.p.labels", "at most 90"),
        (one_pool(taints=["karpenter.sh/disrupted:NoSchedule"]), "pools.p.taints", "reserved for"),
        (
            one_pool(cluster={"accelerator_label": "karpenter.k8s.aws/instance-gpu-name"}, machine="g6.xlarge"),
            "cluster.accelerator_label",
            "reserved for Karpenter",
        ),
        (karpenter_fleet("aks", pools={"default": {"machine": "Standard_D8s_v5", "max": 1}}), "pools.default", "own"),
        (karpenter_fleet(pools={"p": {"machine": "m6i.xlarge", "max": 1}, "q": THEIRS}), "pools.p", "Rename"),
    ],
)
def test_a_key_that_cannot_work_is_one_error_with_its_place_and_a_fix(data, key, words):
    with pytest.raises(FleetError) as raised:
        assessed(data)
    [found] = raised.value.findings
    assert found.where.key.startswith(key)
    assert words in f"{found.message} {found.fix}"


def test_sizes_with_the_same_devices_share_a_fabric():
    keys = {"fabric": True, "zones": ["us-east-1a"]}
    assessment = assessed(one_pool(machine=["g5.8xlarge", "g5.16xlarge"], **keys))
    (row,) = [row for row in assessment.placements if row.task.pod_template_name == "p"]
    for node in assessment.plan.installation.pools["p"]:
        assert filter_failures(row.placement.demands, node) == []
    with pytest.raises(FleetError) as raised:
        assessed(one_pool(machine=["g6e.8xlarge", "g6e.48xlarge"], **keys))
    assert "different numbers of EFA interfaces" in raised.value.findings[0].message
