"""How the live nodes of EKS look, whether a managed node group, eksctl or Karpenter created them."""

from __future__ import annotations

import re

from flyte_fleet.clouds.aws import eks
from flyte_fleet.clouds.conventions import Exclusion, NodeConventions
from flyte_fleet.clouds.platform import Kind
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.kube.quantity import GIB, Quantity

# EKS Auto Mode has Karpenter's labels under another prefix.
_INSTANCE_PREFIXES = ("karpenter.k8s.aws/instance-", "eks.amazonaws.com/instance-")
_AUTO_MODE_CLASS = "NodeClass"


class EksNodes(NodeConventions):
    kind: Kind = "eks"
    provider_scheme = "aws"
    label_domains = ("eks.amazonaws.com", "alpha.eksctl.io", "karpenter.k8s.aws")
    region_in_zone = r"([a-z]+(?:-[a-z]+)+-[0-9]+).*"
    pool_labels = (eks.Eks.pool_label, "alpha.eksctl.io/nodegroup-name")
    # eksctl sets node-lifecycle on the node groups that EKS does not manage.
    spot_labels = ((eks.CAPACITY_LABEL, "spot"), ("node-lifecycle", "spot"))
    on_demand_labels = ((eks.CAPACITY_LABEL, "on_demand"), ("node-lifecycle", "on-demand"))
    label_values = {eks.CAPACITY_LABEL: ("ON_DEMAND", "SPOT", "CAPACITY_BLOCK")}
    taints = {
        "aws-node-termination-handler/": Exclusion.TERMINATING,
        # Fargate's nodes have this taint.
        "eks.amazonaws.com/compute-type": Exclusion.VIRTUAL,
    }
    addon_domains = ("k8s.aws", "aws.com", "vpc.amazonaws.com", "eksctl.io")
    addon_labels = ("aws-node-termination-handler/managed",)
    per_node_labels = ("alpha.eksctl.io/instance-id",)
    karpenter_domain = "karpenter.k8s.aws"
    node_class_shapes = {
        "EC2NodeClass": {"blockDeviceMappings": [{"ebs": {"volumeSize": Quantity}}]},
        _AUTO_MODE_CLASS: {"ephemeralStorage": {"size": Quantity}},
    }
    closed_karpenters = {_AUTO_MODE_CLASS: "EKS Auto Mode"}
    product_labels = tuple(f"{prefix}gpu-name" for prefix in _INSTANCE_PREFIXES)
    gpu_count_labels = tuple(f"{prefix}gpu-count" for prefix in _INSTANCE_PREFIXES)

    def karpenter_labels(self, machine: Machine) -> dict[str, str]:
        family, _, size = machine.name.partition(".")
        facts = {"family": family, "size": size, "cpu": machine.vcpus, "memory": machine.memory_mib}
        if parts := re.match(r"([a-z]+)(?:-[0-9]+tb)?([0-9]+)", family):
            facts |= {"category": parts[1], "generation": parts[2]}
        if machine.card:
            name = machine.card.model.removesuffix("_80GB").lower().replace("_", "-")
            facts |= {"gpu-name": name, "gpu-manufacturer": "nvidia", "gpu-count": machine.gpus}
        return {prefix + key: str(value) for prefix in _INSTANCE_PREFIXES for key, value in facts.items()}

    def karpenter_disk_gb(self, class_kind: str, spec: Json) -> int | None:
        if class_kind == _AUTO_MODE_CLASS:
            size = dig(spec, "ephemeralStorage", "size") or "80Gi"
        else:
            # Without `rootVolume`, the pods' disk is the last: Bottlerocket has another before it.
            disks = sorted(spec.get("blockDeviceMappings", ()), key=lambda disk: disk.get("rootVolume") is True)
            size = dig(disks[-1], "ebs", "volumeSize") if disks else "20Gi"
        return Quantity.parse_amount(size).units // GIB if size else None

    def karpenter_uses_local_ssd(self, spec: Json) -> bool:
        return spec.get("instanceStorePolicy") == "RAID0"

    def is_set_by_karpenter(self, key: str) -> bool:
        return key.startswith(_INSTANCE_PREFIXES) or key == "eks.amazonaws.com/compute-type"
