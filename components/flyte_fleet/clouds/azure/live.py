"""How the live nodes of AKS look."""

from __future__ import annotations

import re

from flyte_fleet.clouds.azure.aks import SPOT_TAINT, Aks
from flyte_fleet.clouds.conventions import Exclusion, NodeConventions
from flyte_fleet.clouds.platform import Kind
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.machine import Machine


class AksNodes(NodeConventions):
    kind: Kind = "aks"
    provider_scheme = "azure"
    label_domains = ("kubernetes.azure.com", "karpenter.azure.com")
    region_in_zone = r"(.+)-[0-9]"
    pool_labels = (Aks.pool_label,)
    other_pool_labels = ("agentpool",)
    spot_labels = tuple(Aks.spot_labels.items())
    on_demand_labels = (("kubernetes.azure.com/priority", "regular"),)
    system_labels = (("kubernetes.azure.com/mode", "system"),)
    label_values = {
        SPOT_TAINT.key: ("spot", "regular"),
        "kubernetes.azure.com/priority": ("spot", "regular"),
        "kubernetes.azure.com/mode": ("system", "user", "gateway"),
    }
    spot_taints = (SPOT_TAINT,)
    taints = {"remediator.kubernetes.azure.com/": Exclusion.UNHEALTHY}
    addon_domains = ("azure.com",)
    karpenter_domain = "karpenter.azure.com"
    node_class_shapes = {"AKSNodeClass": {"osDiskSizeGB": int}}
    gpu_labels = (("kubernetes.azure.com/accelerator", "nvidia"),)

    def karpenter_labels(self, machine: Machine) -> dict[str, str]:
        version = re.search(r"_v([0-9]+)", machine.name)
        facts = {
            "name": machine.name,
            "family": machine.name.removeprefix("Standard_")[0],
            "version": version[1] if version else 1,
            "cpu": machine.vcpus,
            "memory": machine.memory_mib,
        }
        if machine.card:
            name = machine.card.model.partition("_")[0]
            facts |= {"gpu-name": name, "gpu-manufacturer": "nvidia", "gpu-count": machine.gpus}
        labels = {f"{self.karpenter_domain}/sku-{key}": str(value) for key, value in facts.items()}
        return labels | dict(self.gpu_labels if machine.card else ())

    def karpenter_capacity_labels(self, capacity_type: str) -> dict[str, str]:
        return {"kubernetes.azure.com/mode": "user", **(Aks.spot_labels if capacity_type == "spot" else {})}

    def karpenter_disk_gb(self, class_kind: str, spec: Json) -> int | None:
        return int(spec.get("osDiskSizeGB", 128))

    def zone_in_stack(self, label: str, is_rendered: bool) -> str | None:
        # A zone's label is like eastus-1. A node in no zone has only the number of its fault domain.
        region, _, number = label.rpartition("-")
        return number if number != "0" and (region or is_rendered) else None
