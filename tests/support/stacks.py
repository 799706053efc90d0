"""A small stack for each cloud, as data to edit."""

from flyte_fleet.flyte.values import merge_values

KINDS = ("gke", "eks", "aks")
ROLE = "arn:aws:iam::123456789012:role/nodes"

CLUSTERS = {
    "gke": {"location": "us-central1", "zones": ["us-central1-a", "us-central1-c"]},
    "eks": {
        "location": "us-east-1",
        "subnets": ["subnet-a", "subnet-b"],
        "node_identity": ROLE,
        "autoscaler": "external",
    },
    "aks": {"location": "eastus", "resource_group": "ml-group"},
}
# Machine types by kind of cluster: one without GPUs, a larger one, one with a small GPU, and one that can do MIG.
CPU = {"gke": "n2-standard-8", "eks": "m6i.2xlarge", "aks": "Standard_D8s_v5"}
LARGER_CPU = {"gke": "n2-standard-16", "eks": "m6i.4xlarge", "aks": "Standard_D16s_v5"}
GPU = {"gke": "g2-standard-8", "eks": "g6.2xlarge", "aks": "Standard_NC8as_T4_v3"}
A100 = {"gke": "a2-highgpu-1g", "eks": "p4d.24xlarge", "aks": "Standard_ND96asr_v4"}


def stack(kind, **edits):
    """Return a stack with the pools `cpu` and `gpu`. `edits` are merged in key by key, and None removes a key."""
    base = {
        "deploy": "all",
        "cluster": {"kind": kind, "name": "ml", "version": "1.36", **CLUSTERS[kind]},
        "pools": {"cpu": {"machine": CPU[kind], "min": 1, "max": 4}, "gpu": {"machine": GPU[kind], "max": 8}},
        "flyte": {"version": "1.16.8", "default_accelerator": "T4" if kind == "aks" else "L4"},
    }
    return without_none(merge_values(base, edits))


def without_none(data):
    if not isinstance(data, dict):
        return data
    kept = {key: item for key, item in data.items() if item is not None}
    return {key: item if key in ("values", "overrides") else without_none(item) for key, item in kept.items()}
