"""Rules for the cluster's keys, and for those that a pool may set in their place."""

from __future__ import annotations

import re

from flyte_fleet import keys
from flyte_fleet.clouds.gcp import gke
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.findings import KeyPath
from flyte_fleet.kube.names import in_domain
from flyte_fleet.kube.resources import GPU
from flyte_fleet.spec.model import ClusterSpec, FleetSpec, PoolSpec
from flyte_fleet.spec.validation import ErrorList

# For each kind, the keys that would do nothing there, and why.
_UNUSED = {
    "gke": {
        "resource_group": "only AKS has resource groups",
        "subnets": "a GKE pool uses its cluster's subnet",
        "autoscaler": "GKE scales pools by itself",
    },
    "gke-autopilot": {
        "resource_group": "only AKS has resource groups",
        "subnets": "Autopilot uses the cluster's subnet",
        "node_identity": "Autopilot uses the cluster's node identity",
        "autoscaler": "Autopilot scales by itself",
        "accelerator_label": f"Autopilot needs its own label, {gke.ACCELERATOR_LABEL}",
    },
    "eks": {"resource_group": "only AKS has resource groups"},
    "aks": {
        "node_identity": "AKS nodes use their cluster's kubelet identity",
        "autoscaler": "AKS scales pools by itself",
    },
}
_NOT_MODELS = (GPU, keys.GPU_PRESENT, keys.PLUGIN_CONFIG)
_ZONE_PATTERNS = {
    "gcp": (r"[a-z]+-[a-z]+[0-9]+-[a-z][a-z0-9]*", "us-central1-a"),
    "aws": (r"[a-z]+(-[a-z0-9]+){2,6}[a-z]", "us-east-1a"),
    "azure": (r"([a-z0-9]+-)?[1-9]", '"1"'),
}


def check_cluster(spec: FleetSpec, platform: Platform, faults: ErrorList) -> None:
    cluster = spec.cluster
    if spec.deploy != "none":
        needed = {"name": "Add the cluster's name."}
        if platform.cloud == "gcp":
            needed["location"] = "Add the cluster's region or zone."
        if platform.cloud == "azure":
            needed["resource_group"] = "Add the cluster's resource group."
        for key, fix in needed.items():
            if getattr(cluster, key) is None:
                faults.add(("cluster", key), f"cluster.{key} is missing", fix)
        if platform.cloud == "aws":
            _check_eks_needs(spec, faults)
    if cluster.location and not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9 -]{0,48}[A-Za-z0-9])?", cluster.location):
        faults.add(("cluster", "location"), "this is not a region or a zone", "Write it as the cloud does.")
        faults.mark_invalid(("cluster", "location"))
    if cluster.device_plugin == "external" and platform.kind == "gke-autopilot":
        faults.add(("cluster", "device_plugin"), "Autopilot always runs its own device plugin", "Remove the key.")
    _check_accelerator_label(cluster, platform, faults)
    check_placement_keys(cluster, ("cluster",), cluster.location, platform, faults)


def check_placement_keys(
    section: ClusterSpec | PoolSpec, path: KeyPath, location: str | None, platform: Platform, faults: ErrorList
) -> None:
    for key, reason in _UNUSED[platform.kind].items():
        if getattr(section, key, None) is not None:
            faults.add((*path, key), f"{key} does nothing on {platform.title}: {reason}", "Remove the key.")
    if platform.kind == "aks" and isinstance(section.subnets, tuple) and len(section.subnets) > 1:
        faults.add((*path, "subnets"), "an AKS pool is in one subnet", "Keep one.")
    pattern, example = _ZONE_PATTERNS[platform.cloud]
    region = None if platform.cloud == "azure" or faults.is_invalid("cluster", "location") else region_of(location)
    for position, zone in enumerate(section.zones or ()):
        if not re.fullmatch(pattern, zone) or len(zone) > 63:
            faults.add((*path, "zones", position), f"{zone!r} is not a zone's name", f"Write it like {example}.")
        elif region and not zone.startswith(region):
            message = f"the zone {zone} is outside the cluster's region, {region}"
            faults.add((*path, "zones", position), message, "Name a zone of that region.")


def region_of(location: str | None) -> str | None:
    if location is None:
        return None
    return re.sub(r"(?<=[0-9])-[a-z]$", "", location.lower().replace(" ", ""))


def _check_eks_needs(spec: FleetSpec, faults: ErrorList) -> None:
    for key, what in (
        ("subnets", "the ids of the nodes' subnets"),
        ("node_identity", "the ARN of the nodes' IAM role"),
    ):
        lacking = [
            name
            for name, pool in spec.pools.items()
            if not (pool.existing or getattr(pool, key) or faults.is_invalid("pools", name, key))
        ]
        if lacking and not getattr(spec.cluster, key):
            faults.add(("cluster", key), f"cluster.{key} is missing, and EKS needs it to make nodes", f"Add {what}.")


def _check_accelerator_label(cluster: ClusterSpec, platform: Platform, faults: ErrorList) -> None:
    label = cluster.accelerator_label
    if label and label != keys.ACCELERATOR and (in_domain(label, keys.DOMAIN) or label in _NOT_MODELS):
        message = f"the fleet uses {label} for something other than the GPU model"
        faults.add(("cluster", "accelerator_label"), message, "Name another label, or remove the key.")
    elif label and platform.reserves(label) and (platform.kind, label) != ("gke", gke.ACCELERATOR_LABEL):
        faults.add(
            ("cluster", "accelerator_label"),
            f"{label} is a key that {platform.title} reserves, and it does not name the GPU model",
            "Name a label whose value differs by model, or remove the key.",
        )
