"""AKS user node pools."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from flyte_fleet.clouds.allocatable import NodeOverhead
from flyte_fleet.clouds.azure.allocatable import node_overhead
from flyte_fleet.clouds.azure.capacity import INFINIBAND, AksCapacity
from flyte_fleet.clouds.azure.catalogue import AzureCatalogue
from flyte_fleet.clouds.azure.foundation import AzureFoundationRules
from flyte_fleet.clouds.azure.identity import IDENTITY
from flyte_fleet.clouds.azure.karpenter import NodeAutoProvisioning
from flyte_fleet.clouds.azure.overrides import OVERRIDES
from flyte_fleet.clouds.platform import Advice, Kind, NodeGroup, Platform
from flyte_fleet.hardware.cards import Card
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.keys import GPU_PRESENT
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, GPU, MEMORY, read_amounts, write_amounts
from flyte_fleet.kube.taints import Taint

SPOT_TAINT = Taint("kubernetes.azure.com/scalesetpriority", "spot")

# Azure tags cannot hold '/', so the autoscaler reads '_' in its place.
_RESOURCE_TAG = "k8s.io_cluster-autoscaler_node-template_resources_"
_TAGGED = (CPU, MEMORY, EPHEMERAL_STORAGE, GPU, INFINIBAND)
_PARTITIONED_MODELS = ("A100", "A100_80GB", "H100", "H200")


def instance_profile(partition: str) -> str:
    return f"MIG{partition.split('.')[0]}"


def _tag(resource: str) -> str:
    return _RESOURCE_TAG + resource.replace("/", "_")


# A pool that 0.1.0 created lacks these tags, and gains them in place.
ADDED_TAGS = frozenset(map(_tag, (CPU, MEMORY, EPHEMERAL_STORAGE)))


class Aks(Platform):
    kind: Kind = "aks"
    title = "AKS"
    cloud = "azure"
    account_config_keys = ("azure-native:subscriptionId", "azure-native:tenantId")
    catalogue = AzureCatalogue()
    identity = IDENTITY
    foundation = AzureFoundationRules(catalogue)
    karpenter = NodeAutoProvisioning()
    overrides = OVERRIDES
    capacity = AksCapacity()
    scope_key = "resource_group"
    required_cluster_keys = {"resource_group": "the cluster's resource group"}
    unsupported_keys = {
        "node_identity": "AKS nodes use their cluster's kubelet identity",
        "autoscaler": "AKS scales pools by itself",
    }
    pool_label = "kubernetes.azure.com/agentpool"
    spot_labels = {SPOT_TAINT.key: "spot", "kubernetes.azure.com/priority": "spot"}
    reserved_domains = ("kubernetes.azure.com",)
    reserved_keys = frozenset({"agentpool", "storageprofile", "storagetier", "accelerator"})
    zone_pattern = r"([a-z0-9]+-)?[1-9]"
    zone_example = '"1"'
    zone_names_start_with_region = False
    allows_several_subnets = False
    longest_pool_name = 12
    replacing_keys = ("cluster.resource_group", "zones")
    disk_range_gb = (30, 2_048)
    most_nodes = 1_000
    # A pool names a group of reservations, which can have one in each zone.
    has_zonal_reservations = False

    def node_overhead(self, machine: Machine, disk_gb: int, minor: int) -> NodeOverhead:
        return node_overhead(machine, machine.ephemeral_gib or disk_gb, minor)

    def partitions(self, card: Card) -> list[str]:
        # MIG1g always means seven slices, so there is no way to ask for the 1g profile that gives four.
        offered = card.partitions if card.model in _PARTITIONED_MODELS else {}
        return [profile for profile, slices in offered.items() if slices != 4]

    def automatic_labels(self, hardware: Hardware) -> dict[str, str]:
        gpu = {"kubernetes.azure.com/accelerator": "nvidia"} if hardware.card else {}
        return {"kubernetes.azure.com/mode": "user"} | gpu | (dict(self.spot_labels) if hardware.spot else {})

    def automatic_taints(self, hardware: Hardware, existing: bool) -> tuple[Taint, ...]:
        return (SPOT_TAINT,) if hardware.spot else ()

    def restated_taints(self, hardware: Hardware) -> tuple[Taint, ...]:
        return self.automatic_taints(hardware, existing=False)

    def expected_labels(self, hardware: Hardware) -> dict[str, str]:
        # AKS stores its spot label with the pool's own labels, and an edit replaces them all.
        spot = {SPOT_TAINT.key: SPOT_TAINT.value} if hardware.spot else {}
        return ({GPU_PRESENT: "true"} if hardware.card else {}) | spot

    def advise(self, group: NodeGroup) -> Iterator[Advice]:
        if group.hardware.fabric:
            message = (
                f"tasks that name {group.name} wait for ever unless NVIDIA's Network Operator advertises {INFINIBAND} "
                "there, which cannot be checked"
            )
            fix = (
                "Register the subscription feature AKSInfinibandSupport before you create the pool. Install the "
                "operator with its SR-IOV device plugin and the tolerations in the stack output daemonset_tolerations."
            )
            yield Advice("external-network-operator", message, fix)

    def pool_name(self, stem: str, suffix: str) -> str:
        return stem.replace("-", "")[: self.longest_pool_name - len(suffix)] + suffix

    def pool_zones(self, zones: Sequence[str], location: str | None) -> Sequence[str]:
        # A node's label says eastus-1, and the API takes only the number.
        return [zone.rpartition("-")[2] for zone in zones]

    def zone_label(self, location: str | None, zone: str) -> str:
        return f"{location.lower().replace(' ', '')}-{zone}" if location else zone

    def autoscaler_tags(self, labels: Mapping[str, str], taints: Sequence[Taint], node: Node) -> dict[str, str]:
        # Without tags, the autoscaler assumes whole GPUs and no kubelet reserve, and starts nodes that are too small.
        offered = {name: node.allocatable[name] for name in _TAGGED if name in node.allocatable}
        return {_tag(name): quantity for name, quantity in write_amounts(offered).items()}

    def node_at_zero(self, hardware: Hardware, tags: Mapping[str, str], node: Node) -> Node:
        tagged = read_amounts({name: tags[_tag(name)] for name in _TAGGED if _tag(name) in tags})
        return replace(node, allocatable={**node.capacity, GPU: hardware.gpus, **tagged})
