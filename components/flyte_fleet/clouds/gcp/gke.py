"""GKE Standard."""

from __future__ import annotations

from flyte_fleet.clouds.platform import Kind, Platform
from flyte_fleet.hardware.cards import Card
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.keys import GPU_TAINT, POOL
from flyte_fleet.kube.names import ARCH_LABEL
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.taints import Taint

ACCELERATOR_LABEL = "cloud.google.com/gke-accelerator"
PARTITION_LABEL = "cloud.google.com/gke-gpu-partition-size"
SHARING_LABEL = "cloud.google.com/gke-gpu-sharing-strategy"
SHARED_CLIENTS_LABEL = "cloud.google.com/gke-max-shared-clients-per-gpu"
SPOT_LABEL = "cloud.google.com/gke-spot"
FAMILY_LABEL = "cloud.google.com/machine-family"

# Its autoscaler has no entry for a 4g profile of the seven-slice cards, nor for an A100 in four.
_UNKNOWN_TO_AUTOSCALER = {"A100": "1g.10gb", "A100_80GB": "1g.20gb"}


def gpu_labels(hardware: Hardware) -> dict[str, str]:
    if hardware.card is None:
        return {}
    labels = {ACCELERATOR_LABEL: hardware.card.gke_type or hardware.card.device}
    if hardware.partition:
        labels[PARTITION_LABEL] = hardware.partition
    if hardware.time_slices:
        labels |= {SHARING_LABEL: "time-sharing", SHARED_CLIENTS_LABEL: str(hardware.time_slices)}
    return labels


def is_zone(location: str) -> bool:
    return location.count("-") == 2


class Gke(Platform):
    kind: Kind = "gke"
    title = "GKE"
    cloud = "gcp"
    pool_label = "cloud.google.com/gke-nodepool"
    spot_labels = {SPOT_LABEL: "true", "cloud.google.com/gke-provisioning": "spot"}
    reserved_domains = ("cloud.google.com", "gke.io", "gke.networks.io")
    disk_range_gb = (30, 65_536)
    most_nodes = 15_000
    auto_provisioning_fix = (
        "Turn it off with `gcloud container clusters update CLUSTER --no-enable-autoprovisioning`, or keep its "
        "resource limits to what you mean to pay for."
    )

    def partitions(self, card: Card) -> list[str]:
        has_seven = 7 in card.partitions.values()
        return [
            profile
            for profile in card.partitions
            if not (has_seven and profile.startswith("4g.")) and profile != _UNKNOWN_TO_AUTOSCALER.get(card.id)
        ]

    def brings_device_plugin(self, hardware: Hardware) -> bool:
        return True

    def automatic_labels(self, hardware: Hardware) -> dict[str, str]:
        family = {FAMILY_LABEL: hardware.machine.name.split("-")[0].replace("custom", "n1")}
        return family | gpu_labels(hardware) | (dict(self.spot_labels) if hardware.spot else {})

    def is_auto_provisioned(self, node: Node) -> bool:
        # GKE names such a pool nap-, its machine type and a random ending. A pool of the fleet's may start alike.
        name = node.labels.get(self.pool_label, "")
        return name.startswith("nap-") and not name.startswith(node.labels.get(POOL, "?")[:20])

    def automatic_taints(self, hardware: Hardware, existing: bool) -> tuple[Taint, ...]:
        # GKE adds the GPU taint only if a pool without GPUs was there first, so an existing pool may lack it.
        gpu = (GPU_TAINT,) if hardware.card and not existing else ()
        return gpu + ((Taint(ARCH_LABEL, "arm64"),) if hardware.machine.arch == "arm64" else ())
