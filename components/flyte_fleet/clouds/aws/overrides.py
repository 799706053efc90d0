"""The rules for a pool's `overrides` on EKS."""

from __future__ import annotations

from flyte_fleet.clouds.overrides import FLEET_CHOOSES_IMAGE, FLEET_NAMES_POOLS, OverrideRules, because, set_by

OVERRIDES = OverrideRules(
    refused=set_by("cluster.name", "cluster_name")
    | set_by("cluster.location", "region")
    | because(FLEET_NAMES_POOLS, "node_group_name", "node_group_name_prefix")
    | set_by("min` and `max", "scaling_config")
    | set_by("subnets` or `zones", "subnet_ids")
    | set_by("labels", "labels")
    | set_by("taints", "taints")
    | set_by("machine", "instance_types")
    | set_by("spot", "capacity_type")
    | set_by("disk_gb", "disk_size")
    | set_by("node_identity", "node_role_arn")
    | because(FLEET_CHOOSES_IMAGE, "ami_type")
    | because("the fleet's own launch template sets the disk and the GPU slices", "launch_template")
    | because("EKS refuses it beside a launch template. Reach nodes through Session Manager", "remote_access"),
    in_place=("force_update_version", "node_repair_config", "tags", "update_config", "warm_pool_config"),
)
