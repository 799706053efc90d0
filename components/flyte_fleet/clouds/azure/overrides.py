"""The rules for a pool's `overrides` on AKS."""

from __future__ import annotations

from flyte_fleet.clouds.overrides import FLEET_CHOOSES_IMAGE, FLEET_NAMES_POOLS, OverrideRules, because, set_by

OVERRIDES = OverrideRules(
    refused=set_by("cluster.name", "resource_name")
    | set_by("cluster.resource_group", "resource_group_name")
    | because(FLEET_NAMES_POOLS, "agent_pool_name")
    | set_by("min` and `max", "count", "min_count", "max_count", "enable_auto_scaling", "power_state")
    | set_by("zones", "availability_zones")
    | set_by("subnets", "vnet_subnet_id")
    | set_by("labels", "node_labels")
    | set_by("taints", "node_taints")
    | set_by("machine", "vm_size", "virtual_machines_profile", "virtual_machine_nodes_status")
    | set_by("partition", "gpu_instance_profile")
    | set_by("spot", "scale_set_priority")
    | set_by("disk_gb", "os_disk_size_gb")
    | set_by("reservation", "capacity_reservation_group_id")
    | because(
        FLEET_CHOOSES_IMAGE, "gpu_profile", "os_type", "os_sku", "windows_profile", "creation_data", "workload_runtime"
    )
    | because("the fleet's pools are user pools on scale sets", "mode", "type", "gateway_profile"),
    in_place=("scale_down_mode", "tags", "upgrade_settings"),
)
