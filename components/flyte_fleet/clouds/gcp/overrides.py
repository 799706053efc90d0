"""The rules for a pool's `overrides` on GKE."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from flyte_fleet.clouds.overrides import FLEET_CHOOSES_IMAGE, FLEET_NAMES_POOLS, OverrideRules, because, fold, set_by

OVERRIDES = OverrideRules(
    refused=set_by("cluster.name", "cluster")
    | set_by("cluster.location", "location")
    | because(FLEET_NAMES_POOLS, "name", "name_prefix")
    | set_by("min` and `max", "node_count", "initial_node_count", "ignore_node_count_changes")
    | set_by("min", "autoscaling.min_node_count", "autoscaling.total_min_node_count")
    | set_by("max", "autoscaling.max_node_count", "autoscaling.total_max_node_count")
    | set_by("zones", "node_locations")
    | set_by("labels", "node_config.labels")
    | set_by("taints", "node_config.taints", "node_config.effective_taints", "node_config.taint_config")
    | set_by("machine", "node_config.machine_type", "node_config.advanced_machine_features.threads_per_core")
    | set_by("accelerator`, `gpus`, `partition` or `time_slices", "node_config.guest_accelerators")
    | set_by("spot", "node_config.spot", "node_config.preemptible")
    | set_by("flex_start", "node_config.flex_start")
    | set_by("disk_gb", "node_config.disk_size_gb", "node_config.boot_disk.size_gb")
    | set_by("node_identity", "node_config.service_account")
    | set_by("reservation", "node_config.reservation_affinity")
    | because(
        FLEET_CHOOSES_IMAGE,
        "node_config.image_type",
        "node_config.node_image_configs",
        "node_config.windows_node_config",
    )
    | because(
        "GKE would add a taint that no task tolerates",
        "node_config.sandbox_config",
        "queued_provisioning",
    ),
    in_place=(
        "autoscaling",
        "deletion_policy",
        "maintenance_policies",
        "management",
        "node_config.resource_manager_tags",
        "node_config.tags",
        "node_drain_configs",
        "upgrade_settings",
    ),
)


def ephemeral_ssds(overrides: Mapping[str, Any]) -> int | None:
    """Return how many local SSDs the overrides use for ephemeral storage, or None if they do not change that."""

    def under(block: object, name: str) -> Any:
        entries = block.items() if isinstance(block, Mapping) else ()
        return next((value for key, value in entries if fold(key) == fold(name)), None)

    config = under(overrides, "node_config")
    for name in ("ephemeral_storage_local_ssd_config", "ephemeral_storage_config"):
        if count := re.fullmatch(r"([0-9]{1,3})(\.0)?", str(under(under(config, name), "local_ssd_count"))):
            return int(count[1])
    # As raw block devices, a machine's own SSDs hold no ephemeral storage.
    return 0 if under(under(config, "local_nvme_ssd_block_config"), "local_ssd_count") else None
