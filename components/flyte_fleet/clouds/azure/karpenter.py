"""Node auto-provisioning, AKS's managed Karpenter. Source: Azure/karpenter-provider-azure, version 1.14."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from flyte_fleet.clouds.allocatable import MEMORY_TIERS, tiered
from flyte_fleet.clouds.azure.allocatable import CPU_TIERS
from flyte_fleet.clouds.karpenter import KarpenterRules, NodeClassInputs, expected_memory_mib
from flyte_fleet.clouds.overrides import KeyProblem
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.quantity import MIB
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, MEMORY, Amounts
from flyte_fleet.kube.taints import Taint

_EVICTION_MIB = 750
_LEAST_VCPUS, _LEAST_MEMORY_MIB = 2, 3584
# Sizes with constrained vCPUs, confidential sizes, and two that the provider leaves out by name.
_SKIPPED_SIZES = r"Standard_([A-Z]+[0-9]+-|[DE]C[0-9]|E64is?_v3$)"
_RESOURCE_GROUP = r"[A-Za-z0-9_().-]{1,90}(?<!\.)"
_SUBNET_ID = "/subscriptions/{}/resourceGroups/{}/providers/Microsoft.Network/virtualNetworks/{}/subnets/{}"


class NodeAutoProvisioning(KarpenterRules):
    mode = "node-auto-provisioning"
    title = "node auto-provisioning"
    setup = "Switch it on with `az aks update --node-provisioning-mode Auto --node-provisioning-default-pools None`."
    setup_beside_groups = (
        "Before the update, run `az feature register --namespace Microsoft.ContainerService --name "
        "AllowClusterAutoscalerAndNAP`. Once it is registered, run `az provider register --namespace "
        "Microsoft.ContainerService`."
    )
    class_api_version = "karpenter.azure.com/v1beta1"
    class_kind = "AKSNodeClass"
    reserved_domains = ("kubernetes.azure.com",)
    reserved_keys = frozenset({"agentpool", "storageprofile", "storagetier", "accelerator"})
    unsupported_keys = {"reservation": "node auto-provisioning cannot use a capacity reservation"}
    reserved_names = frozenset({"default", "system-surge"})
    foundation_stand_ins = {
        "subnets": _SUBNET_ID.format(
            "<foundation-subscription>", "(foundation-resource-group)", "<foundation-network>", "<foundation-subnet>"
        )
    }
    # The label makes Karpenter leave room for Cilium's agent.
    foundation_labels = {"kubernetes.azure.com/ebpf-dataplane": "cilium"}
    foundation_startup_taints = (Taint("node.cilium.io/agent-not-ready", "true", "NoExecute"),)

    def node_class(self, inputs: NodeClassInputs) -> Json:
        spec: Json = {"imageFamily": "Ubuntu", "osDiskSizeGB": inputs.hardware.disk_gb}
        if inputs.subnets:
            spec["vnetSubnetID"] = inputs.subnets[0]
        if inputs.hardware.fast_pull:
            spec["artifactStreaming"] = {"enabled": True}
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

    def hardware_problems(self, hardware: Hardware) -> Iterator[KeyProblem]:
        fix = "Choose another machine, or write `provisioner: node-group`."
        for machine in hardware.machines:
            if machine.vcpus < _LEAST_VCPUS or machine.memory_mib < _LEAST_MEMORY_MIB:
                yield ("machine",), f"{machine.name} is too small: {self.title} needs 2 vCPUs and 3.5Gi of memory", fix
            elif re.match(_SKIPPED_SIZES, machine.name, re.IGNORECASE):
                yield ("machine",), f"{self.title} never starts {machine.name}", fix

    def id_problem(self, key: str, ids: Sequence[str]) -> tuple[str, str] | None:
        pattern = _SUBNET_ID.format(*["[^/]+"] * 4)
        if key == "subnets" and not all(re.fullmatch(pattern, one, re.IGNORECASE) for one in ids):
            example = _SUBNET_ID.format("ID", "GROUP", "NETWORK", "NAME")
            return f"this is not a subnet's whole id, which {self.title} needs", f"Write it as {example}"
        if key == "subnets" and not all(re.fullmatch(_RESOURCE_GROUP, one.split("/")[4]) for one in ids):
            message = f"{self.title} refuses the name of this subnet's resource group"
            return message, "Use a group whose name has only ASCII letters, digits and _-(). and does not end in a dot."
        return None
