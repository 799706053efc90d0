"""How the live nodes of AKS look."""

from __future__ import annotations

from flyte_fleet.clouds.azure.aks import Aks
from flyte_fleet.clouds.conventions import Exclusion, NodeConventions
from flyte_fleet.clouds.platform import Kind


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
    taints = {"remediator.kubernetes.azure.com/": Exclusion.UNHEALTHY}
    addon_domains = ("azure.com",)
    karpenter_domain = "karpenter.azure.com"
    gpu_labels = (("kubernetes.azure.com/accelerator", "nvidia"),)

    def zone_in_stack(self, label: str, is_rendered: bool) -> str | None:
        # A zone's label is like eastus-1. A node in no zone has only the number of its fault domain.
        region, _, number = label.rpartition("-")
        return number if number != "0" and (region or is_rendered) else None
