"""Node auto-provisioning, AKS's managed Karpenter. Source: Azure/karpenter-provider-azure, version 1.14."""

from __future__ import annotations

from flyte_fleet.clouds.allocatable import MEMORY_TIERS, tiered
from flyte_fleet.clouds.azure.allocatable import CPU_TIERS
from flyte_fleet.clouds.karpenter import KarpenterRules, NodeClassInputs, expected_memory_mib
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.quantity import MIB
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, MEMORY, Amounts

_EVICTION_MIB = 750


class NodeAutoProvisioning(KarpenterRules):
    mode = "node-auto-provisioning"
    title = "node auto-provisioning"
    setup = "Switch it on with `az aks update --node-provisioning-mode Auto --node-provisioning-default-pools None`."
    class_api_version = "karpenter.azure.com/v1beta1"
    class_kind = "AKSNodeClass"
    reserved_domains = ("karpenter.sh", "karpenter.azure.com", "kubernetes.azure.com")
    reserved_names = frozenset({"default", "system-surge"})
    foundation_stand_ins = {
        "subnets": "/subscriptions/<foundation-subscription>/resourceGroups/(foundation-resource-group)"
        "/providers/Microsoft.Network/virtualNetworks/<foundation-network>/subnets/<foundation-subnet>"
    }

    def node_class(self, inputs: NodeClassInputs) -> Json:
        spec: Json = {"imageFamily": "Ubuntu", "osDiskSizeGB": inputs.hardware.disk_gb}
        if inputs.subnets:
            spec["vnetSubnetID"] = inputs.subnets[0]
        return spec

    def automatic_labels(self, hardware: Hardware) -> dict[str, str]:
        priority = "spot" if hardware.spot else "regular"
        return {
            "kubernetes.azure.com/mode": "user",
            "kubernetes.azure.com/priority": priority,
            "kubernetes.azure.com/scalesetpriority": priority,
        }

    def expected_allocatable(self, machine: Machine, hardware: Hardware) -> Amounts:
        # The provider drops the fraction of a GiB, and reserves memory as AKS did before Kubernetes 1.29.
        memory = expected_memory_mib(machine.memory_mib // 1024 * 1024)
        reserved = int(tiered(machine.memory_mib / 1024, MEMORY_TIERS) * 1024) + _EVICTION_MIB
        return {
            CPU: machine.vcpus * 1000 - int(tiered(machine.vcpus * 1000, CPU_TIERS)),
            MEMORY: max(0, memory - reserved) * MIB,
            EPHEMERAL_STORAGE: hardware.disk_gb * 10**9,
        }
