"""GKE's RDMA, flex-start, local SSDs and image streaming. docs/training/gcp.md gives the rules."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from flyte_fleet.clouds.capacity import NODE_GROUP, CapacityRules, Fabric, NodeLifetime, PoolRequest
from flyte_fleet.clouds.gcp.catalogue import GceCatalogue
from flyte_fleet.clouds.overrides import KeyProblem, overridden, set_twice
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.keys import DOMAIN

FLEX_START_LABEL = "cloud.google.com/gke-flex-start"
LOCAL_SSD_LABEL = "cloud.google.com/gke-ephemeral-storage-local-ssd"
# GKE runs its driver for network devices on nodes with this label, and its autoscaler then expects the devices.
NETWORK_DRIVER_LABEL = "cloud.google.com/gke-networking-dra-driver"
FLEX_START_DAYS = 7
FIRST_RDMA_VERSION = "1.36.2-gke.1368000"

_RDMA_MACHINES = ("a3-ultragpu-8g", "a4-highgpu-8g")
_RDMA_DEVICES = {"name": "rdma", "exactly": {"allocationMode": "All", "deviceClassName": "mrdma.google.com"}}
_RDMA = Fabric(
    "RDMA",
    claims={f"{DOMAIN}-rdma": {"spec": {"devices": {"requests": [_RDMA_DEVICES]}}}},
    # GKE installs NCCL's plugin for its network here. The device plugin already mounts NVIDIA's libraries.
    host_paths={"/usr/local/gib": "/home/kubernetes/bin/gib"},
)
_FIRST_MINOR = {"fabric": 36, "flex_start": 32}
# The provider's arguments that each key decides.
_ARGUMENTS = {
    "fabric": (
        "network_config.accelerator_network_profile",
        "network_config.additional_node_network_configs",
        "network_config.additional_pod_network_configs",
        "node_config.gpudirect_strategy",
        "node_config.gvnic",
    ),
    "flex_start": ("autoscaling.location_policy", "management.auto_repair", "upgrade_settings"),
    "local_ssd": (
        "node_config.ephemeral_storage_config",
        "node_config.ephemeral_storage_local_ssd_config",
        "node_config.local_nvme_ssd_block_config",
        "node_config.local_ssd_count",
    ),
    "fast_pull": ("node_config.gcfs_config",),
}
_CATALOGUE = GceCatalogue()


def capacity_labels(hardware: Hardware) -> dict[str, str]:
    """Return the labels by which a pod can select flex-start or local SSDs."""
    wanted = {FLEX_START_LABEL: hardware.flex_start, LOCAL_SSD_LABEL: hardware.local_ssd}
    return {label: "true" for label, is_wanted in wanted.items() if is_wanted}


class GkeCapacity(CapacityRules):
    served = dict.fromkeys(_ARGUMENTS, (NODE_GROUP,))
    reasons = {"node_version": "GKE upgrades a pool's nodes by itself"}

    def machine_problem(self, key: str, machine: Machine) -> str | None:
        if key == "fabric" and machine.name not in _RDMA_MACHINES:
            return f"GKE sets up RDMA only on A3 Ultra and A4 machines with local SSDs, and not on {machine.name}"
        if key == "flex_start" and not (machine.card or machine.name.startswith("h4d-")):
            return f"flex-start is for machines with GPUs and for H4D, and {machine.name} is neither"
        if key == "flex_start" and machine.name.startswith("a3-edgegpu-"):
            return f"GKE does not offer {machine.name} with flex-start"
        if key == "local_ssd" and not _CATALOGUE.ssds_for(machine):
            return f"the catalogue lists no local SSD that {machine.name} has or can be given"
        return None

    def problems(self, pool: PoolRequest) -> Iterator[KeyProblem]:
        for key in (key for key in _ARGUMENTS if getattr(pool.hardware, key)):
            yield from set_twice(pool.overrides, key, *_ARGUMENTS[key])
            if pool.cluster_minor and pool.cluster_minor < (first := _FIRST_MINOR.get(key, 0)):
                message = f"{key} needs Kubernetes 1.{first} on GKE, and cluster.version is 1.{pool.cluster_minor}"
                yield (key,), message, f"Upgrade the cluster first, or remove `{key}`."
        if pool.hardware.flex_start and pool.min and pool.provisioner:
            message = f"min is {pool.min}, and flex-start creates a node only for a task that waits"
            yield ("min",), message, "Remove `min`. To keep nodes ready, use a `reservation` in place of flex_start."
        if pool.hardware.fabric:
            for path in overridden(pool.overrides, "upgrade_settings.blue_green_settings"):
                yield path, "GKE has no blue-green upgrade for nodes that are placed together", "Remove the override."

    def fabric(self, machine: Machine, hardware: Hardware) -> Fabric:
        return _RDMA

    def with_local_ssd(self, machine: Machine) -> Machine:
        return replace(machine, local_ssds=_CATALOGUE.ssds_for(machine))

    def lifetime(self, hardware: Hardware) -> NodeLifetime | None:
        if not hardware.flex_start:
            return None
        fix = "A node is used again, so a task may get less time than that. Give the tasks retries."
        return NodeLifetime("flex_start", f"at most {FLEX_START_DAYS} days after each starts", fix)
