"""Checks of the cluster's keys, and of the keys that a pool may set in their place."""

from __future__ import annotations

import re

from flyte_fleet import keys
from flyte_fleet.admission.refusals.policy import FIRST_MINOR
from flyte_fleet.clouds.karpenter import POOL_LABEL
from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.findings import KeyPath, listed
from flyte_fleet.kube.names import in_domain
from flyte_fleet.kube.resources import GPU
from flyte_fleet.spec.model import ClusterSpec, FleetSpec, PoolSpec
from flyte_fleet.spec.validation import ErrorList

# The fleet uses these labels on GPU nodes, and none of them names the GPU model.
_OTHER_GPU_LABELS = (GPU, keys.GPU_PRESENT, keys.PLUGIN_CONFIG)


def check_cluster(spec: FleetSpec, platform: Platform, errors: ErrorList) -> None:
    cluster = spec.cluster
    # A foundation supplies most of these keys, and asks for the rest itself.
    if spec.deploy != "none" and not (spec.foundation or errors.is_invalid("foundation")):
        _check_required_keys(spec, platform, errors)
    if cluster.location and not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9 -]{0,48}[A-Za-z0-9])?", cluster.location):
        message = f"{cluster.location[:80]!r} is not a region or a zone"
        errors.add(("cluster", "location"), message, f"Write it as {platform.title} does.")
        errors.mark_invalid(("cluster", "location"))
    if cluster.device_plugin == "external" and platform.makes_node_per_pod:
        message = f"{platform.short_title} always runs its own device plugin"
        errors.add(("cluster", "device_plugin"), message, "Remove the key.")
    _check_accelerator_label(cluster, platform, errors)
    _check_karpenter(spec, platform, errors)
    _check_refusal_keys(spec, errors)
    check_placement_keys(cluster, ("cluster",), cluster.location, platform, errors)


def check_placement_keys(
    section: ClusterSpec | PoolSpec, path: KeyPath, location: str | None, platform: Platform, errors: ErrorList
) -> None:
    """Check the zones and subnets of the cluster or of one pool, and refuse keys that the platform does not have."""
    for key, reason in platform.unsupported_keys.items():
        if getattr(section, key, None) is not None:
            errors.add((*path, key), f"{key} does nothing on {platform.title}: {reason}", "Remove the key.")
    if not platform.allows_several_subnets and isinstance(section.subnets, tuple) and len(section.subnets) > 1:
        message = f"a pool on {platform.title} is in one subnet, and this lists {len(section.subnets)}"
        errors.add((*path, "subnets"), message, "Keep one.")
    is_comparable = platform.zone_names_start_with_region and not errors.is_invalid("cluster", "location")
    region = platform.region_of(location) if location and is_comparable else None
    for position, zone in enumerate(section.zones or ()):
        at = (*path, "zones", position)
        if not re.fullmatch(platform.zone_pattern, zone) or len(zone) > 63:
            errors.add(at, f"{zone!r} is not a zone's name", f"Write it like {platform.zone_example}.")
        elif region and not zone.startswith(region):
            errors.add(at, f"the zone {zone} is outside the cluster's region, {region}", "Name a zone of that region.")


def _check_required_keys(spec: FleetSpec, platform: Platform, errors: ErrorList) -> None:
    for key, what in {"name": "the cluster's name", **platform.required_cluster_keys}.items():
        if getattr(spec.cluster, key) is None:
            errors.add(("cluster", key), f"cluster.{key} is missing", f"Add {what}.")
    for key, what in platform.required_node_keys.items():
        is_needed = any(
            not (pool.existing or getattr(pool, key) or errors.is_invalid("pools", name, key))
            for name, pool in spec.pools.items()
        )
        if is_needed and not getattr(spec.cluster, key):
            message = f"cluster.{key} is missing, and {platform.title} needs it to make nodes"
            errors.add(("cluster", key), message, f"Add {what}.")


def _check_karpenter(spec: FleetSpec, platform: Platform, errors: ErrorList) -> None:
    mode, rules, path = spec.cluster.karpenter, platform.karpenter, ("cluster", "karpenter")
    if mode and rules is None:
        able = listed([other.title for other in PLATFORMS.values() if other.karpenter])
        errors.add(path, f"karpenter does nothing on {platform.title}", f"Remove the key. It works on {able}.")
    elif mode and rules and mode != rules.mode:
        message = f"karpenter is {mode}, which flyte-fleet does not support on {platform.title}"
        errors.add(path, message, f"Write `karpenter: {rules.mode}`.")
    described = {pool.labels.get(POOL_LABEL): name for name, pool in spec.pools.items() if pool.existing}
    for name, pool in spec.pools.items():
        if pool.provisioner == "karpenter" and not pool.existing and name in described:
            message = (
                f"the pool {described[name]} describes a NodePool named {name}, and this pool would create another"
            )
            errors.add(("pools", name), message, "Rename this pool, since its NodePool takes its name.")


def _check_refusal_keys(spec: FleetSpec, errors: ErrorList) -> None:
    """Refuse the keys that need a validating admission policy, on a cluster that is too old for one."""
    minor = spec.cluster.minor
    if minor is None or minor >= FIRST_MINOR:
        return
    paths: list[KeyPath] = [("flyte", "fail_fast")] if spec.flyte.fail_fast else []
    paths += [("pools", name, "projects") for name, pool in spec.pools.items() if pool.projects]
    for path in paths:
        message = f"{path[-1]} needs Kubernetes 1.{FIRST_MINOR} or later, and cluster.version is 1.{minor}"
        errors.add(path, message, "Upgrade the cluster, or remove the key.")


def _check_accelerator_label(cluster: ClusterSpec, platform: Platform, errors: ErrorList) -> None:
    label = cluster.accelerator_label
    if label and label != keys.ACCELERATOR and (in_domain(label, keys.DOMAIN) or label in _OTHER_GPU_LABELS):
        message = f"the fleet uses {label} for something other than the GPU model"
        errors.add(("cluster", "accelerator_label"), message, "Name another label, or remove the key.")
    elif label and platform.reserves(label) and not (platform.gpu_keys and label == platform.gpu_keys.accelerator):
        errors.add(
            ("cluster", "accelerator_label"),
            f"{label} is reserved by {platform.title}, and does not name the GPU model",
            "Name a label whose value differs by model, or remove the key.",
        )
