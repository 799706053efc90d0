"""A pool's `overrides`: which raw provider arguments are refused, in either spelling."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from flyte_fleet.clouds.platform import Kind
from flyte_fleet.findings import KeyPath

Problem = tuple[KeyPath, str, str]


def _set_by(key: str, *paths: str) -> dict[str, str]:
    return dict.fromkeys(paths, f"Remove it, and set `{key}` instead.")


def _because(reason: str, *paths: str) -> dict[str, str]:
    return dict.fromkeys(paths, f"Remove it: {reason}.")


_NAMED = "the fleet names each pool, so that a replacement can stand beside it"
_IMAGE = "the fleet chooses the image and the driver that fit the machine"

# The fix for each argument that the proof relies on.
_REFUSED: dict[Kind, dict[str, str]] = {
    "gke": _set_by("cluster.name", "cluster")
    | _set_by("cluster.location", "location")
    | _because(_NAMED, "name", "name_prefix")
    | _set_by("min` and `max", "node_count", "initial_node_count", "ignore_node_count_changes")
    | _set_by("min", "autoscaling.min_node_count", "autoscaling.total_min_node_count")
    | _set_by("max", "autoscaling.max_node_count", "autoscaling.total_max_node_count")
    | _set_by("zones", "node_locations")
    | _set_by("labels", "node_config.labels")
    | _set_by("taints", "node_config.taints", "node_config.effective_taints", "node_config.taint_config")
    | _set_by("machine", "node_config.machine_type", "node_config.advanced_machine_features.threads_per_core")
    | _set_by("accelerator`, `gpus`, `partition` or `time_slices", "node_config.guest_accelerators")
    | _set_by("spot", "node_config.spot", "node_config.preemptible")
    | _set_by("disk_gb", "node_config.disk_size_gb", "node_config.boot_disk.size_gb")
    | _set_by("node_identity", "node_config.service_account")
    | _set_by("reservation", "node_config.reservation_affinity")
    | _because(_IMAGE, "node_config.image_type", "node_config.node_image_configs", "node_config.windows_node_config")
    | _because(
        "GKE would add a taint that no task tolerates",
        "node_config.sandbox_config",
        "node_config.flex_start",
        "queued_provisioning",
    ),
    "eks": _set_by("cluster.name", "cluster_name")
    | _set_by("cluster.location", "region")
    | _because(_NAMED, "node_group_name", "node_group_name_prefix")
    | _set_by("min` and `max", "scaling_config")
    | _set_by("subnets` or `zones", "subnet_ids")
    | _set_by("labels", "labels")
    | _set_by("taints", "taints")
    | _set_by("machine", "instance_types")
    | _set_by("spot", "capacity_type")
    | _set_by("disk_gb", "disk_size")
    | _set_by("node_identity", "node_role_arn")
    | _because(_IMAGE, "ami_type")
    | _because("the fleet's own launch template sets the disk and the GPU slices", "launch_template")
    | _because("EKS refuses it beside a launch template. Reach nodes through Session Manager", "remote_access"),
    "aks": _set_by("cluster.name", "resource_name")
    | _set_by("cluster.resource_group", "resource_group_name")
    | _because(_NAMED, "agent_pool_name")
    | _set_by("min` and `max", "count", "min_count", "max_count", "enable_auto_scaling", "power_state")
    | _set_by("zones", "availability_zones")
    | _set_by("subnets", "vnet_subnet_id")
    | _set_by("labels", "node_labels")
    | _set_by("taints", "node_taints")
    | _set_by("machine", "vm_size", "virtual_machines_profile", "virtual_machine_nodes_status")
    | _set_by("partition", "gpu_instance_profile")
    | _set_by("spot", "scale_set_priority")
    | _set_by("disk_gb", "os_disk_size_gb")
    | _set_by("reservation", "capacity_reservation_group_id")
    | _because(_IMAGE, "gpu_profile", "os_type", "os_sku", "windows_profile", "creation_data", "workload_runtime")
    | _because("the fleet's pools are user pools on scale sets", "mode", "type", "gateway_profile"),
}

# Maps whose keys are the user's own words, not the names of arguments.
FREE_MAPS = frozenset({"tags", "metadata", "resourcelabels", "resourcemanagertags", "sysctls"})
_AUTOSCALER_TAG = re.compile(r"k8s\.io[/_]cluster-autoscaler[/_]node-template[/_]", re.IGNORECASE)
_PLAIN = (str, int, float, list, tuple, type(None))


def fold(name: object) -> str:
    """What `vm_size` and `vmSize` have in common."""
    return str(name).replace("_", "").lower()


def ephemeral_ssds(overrides: Mapping[str, Any]) -> int | None:
    """Return how many local SSDs GKE's overrides give to ephemeral storage, or None if they leave that as it is."""

    def under(block: object, name: str) -> Any:
        entries = block.items() if isinstance(block, Mapping) else ()
        return next((value for key, value in entries if fold(key) == fold(name)), None)

    config = under(overrides, "node_config")
    for name in ("ephemeral_storage_local_ssd_config", "ephemeral_storage_config"):
        if count := re.fullmatch(r"([0-9]{1,3})(\.0)?", str(under(under(config, name), "local_ssd_count"))):
            return int(count[1])
    # As raw block devices, a machine's own SSDs hold no ephemeral storage.
    return 0 if under(under(config, "local_nvme_ssd_block_config"), "local_ssd_count") else None


def override_problems(kind: Kind, overrides: Mapping[str, Any]) -> Iterator[Problem]:
    """Path inside `overrides`, cause and fix, for each argument that would make the nodes differ from the proof's."""
    if kind not in _REFUSED:
        if overrides:
            yield (), "Autopilot has no node pools to pass arguments to", "Remove `overrides`."
        return
    refused = {tuple(map(fold, path.split("."))): fix for path, fix in _REFUSED[kind].items()}
    yield from _problems(overrides, (), refused)


def _problems(block: Mapping[str, Any], at: KeyPath, refused: Mapping[tuple[str, ...], str]) -> Iterator[Problem]:
    spelt: dict[str, str] = {}
    for name, value in block.items():
        path = (*at, name)
        folded = tuple(map(fold, path))
        if (first := spelt.setdefault(fold(name), name)) != name:
            yield path, f"this is {first} again, in another spelling", "Keep one of the two."
        elif folded in refused:
            yield path, f"overriding {name} would make the nodes differ from those that were checked", refused[folded]
        elif folded == ("tags",) and isinstance(value, Mapping):
            for tag in filter(_AUTOSCALER_TAG.match, map(str, value)):
                yield (*path, tag), "the fleet tells the autoscaler what an empty pool's nodes are", "Remove this tag."
        elif isinstance(value, Mapping):
            if fold(name) not in FREE_MAPS:
                yield from _problems(value, path, refused)
        elif any(key[: len(folded)] == folded for key in refused):
            cause = "must be a map" if isinstance(value, _PLAIN) else "cannot be an Output or a secret as a whole"
            yield path, f"{name} {cause}, since the fleet sets part of it", "Write each argument under it by name."
