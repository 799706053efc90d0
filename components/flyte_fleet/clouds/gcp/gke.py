"""GKE Standard."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from flyte_fleet.clouds.allocatable import NodeOverhead, NodeResources
from flyte_fleet.clouds.gcp.allocatable import node_overhead, with_image_streaming
from flyte_fleet.clouds.gcp.capacity import FIRST_RDMA_VERSION, NETWORK_DRIVER_LABEL, GkeCapacity, capacity_labels
from flyte_fleet.clouds.gcp.catalogue import GceCatalogue
from flyte_fleet.clouds.gcp.foundation import GcpFoundationRules
from flyte_fleet.clouds.gcp.identity import IDENTITY
from flyte_fleet.clouds.gcp.overrides import OVERRIDES, ephemeral_ssds
from flyte_fleet.clouds.platform import Advice, GpuKeys, Kind, NodeGroup, Platform
from flyte_fleet.hardware.cards import Card
from flyte_fleet.hardware.machine import Machine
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
_PROVISIONING_LABEL = "cloud.google.com/gke-provisioning"

_ZONES_OF_A_REGIONAL_CLUSTER = 3

# GKE's autoscaler knows neither the 4g profile of a seven-slice card, nor the profile that cuts an A100 in four.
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


def initial_size(group: NodeGroup) -> tuple[int, int]:
    """Return a new pool's number of zones, and its nodes in each: enough for `min`, unless that exceeds `max`."""
    zones = len(group.hardware.zones) or _ZONES_OF_A_REGIONAL_CLUSTER
    return zones, min(math.ceil(group.min / zones), group.max // zones)


class Gke(Platform):
    kind: Kind = "gke"
    title = "GKE"
    cloud = "gcp"
    account_config_keys = ("gcp:project",)
    catalogue = GceCatalogue()
    identity = IDENTITY
    foundation = GcpFoundationRules()
    overrides = OVERRIDES
    capacity = GkeCapacity()
    required_cluster_keys = {"location": "the cluster's region or zone"}
    unsupported_keys = {
        "resource_group": "only AKS has resource groups",
        "subnets": "a GKE pool uses its cluster's subnet",
        "autoscaler": "GKE scales pools by itself",
    }
    runs_device_plugin = True
    pool_label = "cloud.google.com/gke-nodepool"
    spot_labels = {SPOT_LABEL: "true", _PROVISIONING_LABEL: "spot"}
    reserved_domains = ("cloud.google.com", "gke.io", "gke.networks.io")
    time_slicing_labels = {SHARING_LABEL: "time-sharing"}
    gpu_keys = GpuKeys(ACCELERATOR_LABEL, PARTITION_LABEL)
    zone_pattern = r"[a-z]+-[a-z]+[0-9]+-[a-z][a-z0-9]*"
    zone_example = "us-central1-a"
    longest_pool_name = 40
    replacing_keys = ("cluster.location", "gpus", "time_slices")
    disk_range_gb = (30, 65_536)
    most_nodes = 15_000
    auto_provisioning_fix = (
        "Turn it off with `gcloud container clusters update CLUSTER --no-enable-autoprovisioning`, or keep its "
        "resource limits to what you mean to pay for."
    )

    def node_overhead(self, machine: Machine, disk_gb: int, minor: int) -> NodeOverhead:
        return node_overhead(machine, disk_gb, minor)

    def pool_resources(self, hardware: Hardware, machine: Machine, cluster_minor: int) -> NodeResources:
        resources = super().pool_resources(hardware, machine, cluster_minor)
        return with_image_streaming(resources, machine) if hardware.fast_pull else resources

    def ephemeral_ssds(self, overrides: Mapping[str, Any]) -> int | None:
        return ephemeral_ssds(overrides)

    def partitions(self, card: Card) -> list[str]:
        has_seven = 7 in card.partitions.values()
        return [
            profile
            for profile in card.partitions
            if not (has_seven and profile.startswith("4g.")) and profile != _UNKNOWN_TO_AUTOSCALER.get(card.id)
        ]

    def automatic_labels(self, hardware: Hardware) -> dict[str, str]:
        family = {FAMILY_LABEL: hardware.machine.name.split("-")[0].replace("custom", "n1")}
        provisioning = {_PROVISIONING_LABEL: "flex-start"} if hardware.flex_start else {}
        spot = dict(self.spot_labels) if hardware.spot else {}
        return family | gpu_labels(hardware) | capacity_labels(hardware) | provisioning | spot

    def expected_labels(self, hardware: Hardware) -> dict[str, str]:
        return {NETWORK_DRIVER_LABEL: "true"} if hardware.fabric else {}

    def is_auto_provisioned(self, node: Node) -> bool:
        # GKE names such a pool nap-MACHINE-RANDOM. The name of one of the fleet's pools may also start with nap-.
        name = node.labels.get(self.pool_label, "")
        return name.startswith("nap-") and not name.startswith(node.labels.get(POOL, "?")[:20])

    def automatic_taints(self, hardware: Hardware, existing: bool) -> tuple[Taint, ...]:
        # GKE adds the GPU taint only if a pool without GPUs was there first, so an existing pool may lack it.
        gpu = (GPU_TAINT,) if hardware.card and not existing else ()
        return gpu + ((Taint(ARCH_LABEL, "arm64"),) if hardware.machine.arch == "arm64" else ())

    def pool_zones(self, zones: Sequence[str], location: str | None) -> Sequence[str]:
        return [location] if not zones and location and is_zone(location) else zones

    def initial_nodes(self, group: NodeGroup) -> int:
        return math.prod(initial_size(group))

    def advise(self, group: NodeGroup) -> Iterator[Advice]:
        name, card = group.name, group.hardware.card
        if card and not group.hardware.zones:
            message = f"the pool {name} would be in each of the cluster's zones, and few zones have {card.model}"
            yield Advice(
                "regional-gpu-pool", message, "Set `zones`, on the pool or the cluster, to those that have it."
            )
        if any(
            (taint.key, taint.effect) == (GPU_TAINT.key, GPU_TAINT.effect) for taint in {*group.taints} - {GPU_TAINT}
        ):
            message = f"GKE sets {GPU_TAINT} on {name} itself, so your {GPU_TAINT.key} taint is left out"
            yield Advice("gpu-taint-is-gkes", message, "Remove that taint from the pool.")
        if group.hardware.fabric:
            message = (
                f"RDMA on {name} needs GKE {FIRST_RDMA_VERSION} or later and Dataplane V2. "
                "GKE installs NCCL's settings, and a task has to load them"
            )
            yield Advice("rdma-setup", message, "Run /usr/local/gib/scripts/set_nccl_env.sh with `source` in the task.")
        zones, each = initial_size(group)
        if zones * each < group.min:
            message = (
                f"GKE starts the same number of nodes in each of a pool's {zones} zones, so to stay within max, "
                f"{name} starts with {zones * each}, below its min of {group.min}. It reaches min only as tasks arrive"
            )
            yield Advice("starts-below-min", message, "Give it one zone, or a max that is a multiple of its zones.")
