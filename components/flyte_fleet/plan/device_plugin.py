"""NVIDIA's device plugin, for the pools whose cloud does not advertise their GPUs."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence

from flyte_fleet import keys
from flyte_fleet.clouds import listing
from flyte_fleet.clouds.karpenter import POOL_LABEL
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.selectors import REQUIRED, Requirement
from flyte_fleet.plan.node_keys import gpu_keys
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.plan.pools import plugin_mode
from flyte_fleet.spec.declaration import Declaration

IMAGE = "nvcr.io/nvidia/k8s-device-plugin:v0.19.3"

_NAMESPACE = "kube-system"
_SOCKETS = "/var/lib/kubelet/device-plugins"
_CONFIG_FOLDER = "/etc/device-plugin"


def device_plugin(pools: Sequence[PlannedPool], declaration: Declaration) -> tuple[Json, ...]:
    """Return a DaemonSet for each way of dividing cards. They select by label, so most new pools restart none."""
    served = {plugin_mode(pool.hardware) or "": pool.hardware for pool in pools if pool.traits.needs_device_plugin}
    accelerator_key, partition_key = gpu_keys(declaration)
    ours = [Requirement(keys.POOL, "Exists"), Requirement(accelerator_key, "Exists")]
    ours += _not_on_existing(pools, declaration)
    has_fabric = any(pool.hardware.fabric and pool.traits.needs_device_plugin for pool in pools)
    manifests: list[Json] = []
    for mode, hardware in sorted(served.items()):
        name = f"{keys.DEVICE_PLUGIN}-{mode}".rstrip("-")
        if mode:
            rules = [Requirement(keys.PLUGIN_CONFIG, "In", (mode,))]
            manifests.append({**_head("v1", "ConfigMap", name), "data": {"config.json": _config(hardware)}})
        else:
            rules = [Requirement(keys.PLUGIN_CONFIG, "DoesNotExist"), Requirement(partition_key, "DoesNotExist")]
        manifests.append(_daemonset(name, [*ours, *rules], hardware, has_fabric and not mode))
    return tuple(manifests)


def _not_on_existing(pools: Sequence[PlannedPool], declaration: Declaration) -> list[Requirement]:
    """An existing pool has a plugin already. It may carry the fleet's pool label, or get that from Karpenter."""
    names_by_key = defaultdict(list)
    for pool in pools:
        key = listing.pool_label_of(pool.nodes[0]) or declaration.platform.pool_label
        if pool.spec.existing and (keys.POOL in pool.labels or key == POOL_LABEL):
            names_by_key[key].append(pool.spec.existing)
    return [Requirement(key, "NotIn", tuple(sorted(names))) for key, names in sorted(names_by_key.items())]


def _config(hardware: Hardware) -> str:
    if hardware.partition:
        return json.dumps({"version": "v1", "flags": {"migStrategy": "single"}})
    resources = [{"name": GPU, "replicas": hardware.time_slices}]
    # Two shares may be of one card, so a task that asks for two would get no more than one.
    slicing = {"failRequestsGreaterThanOne": True, "resources": resources}
    return json.dumps({"version": "v1", "sharing": {"timeSlicing": slicing}})


def _head(api_version: str, kind: str, name: str) -> Json:
    metadata = {"name": name, "namespace": _NAMESPACE, "labels": dict(keys.MANAGED_BY)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def _daemonset(name: str, rules: list[Requirement], hardware: Hardware, has_fabric: bool) -> Json:
    mounts = [{"name": "sockets", "mountPath": _SOCKETS}]
    volumes: list[Json] = [{"name": "sockets", "hostPath": {"path": _SOCKETS}}]
    # By default the plugin gives every GPU container all of /dev/infiniband, which the fabric's own plugin hands out.
    environment = {"MOFED_ENABLED": "false"} if has_fabric else {}
    security: Json = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    if plugin_mode(hardware):
        mounts.append({"name": "config", "mountPath": _CONFIG_FOLDER})
        volumes.append({"name": "config", "configMap": {"name": name}})
        environment["CONFIG_FILE"] = f"{_CONFIG_FOLDER}/config.json"
    if hardware.partition:
        # With NVIDIA's container toolkit 1.18 and 1.19, which AKS has, only a privileged plugin can list MIG devices.
        environment |= {"MIG_STRATEGY": "single", "NVIDIA_MIG_MONITOR_DEVICES": "all"}
        security = {"privileged": True}
    container = {
        "name": "device-plugin",
        "image": IMAGE,
        **({"env": [{"name": key, "value": value} for key, value in environment.items()]} if environment else {}),
        "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}},
        "securityContext": security,
        "volumeMounts": mounts,
    }
    terms = [{"matchExpressions": [rule.manifest() for rule in rules]}]
    pod = {
        "priorityClassName": "system-node-critical",
        "automountServiceAccountToken": False,
        "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}},
        # It tolerates every taint, since a node that it cannot run on advertises no GPU.
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": volumes,
    }
    labels = {"app.kubernetes.io/name": name}
    head = _head("apps/v1", "DaemonSet", name)
    # GPU nodes come and go, and Pulumi would otherwise wait until the plugin was ready on each of them.
    head["metadata"]["annotations"] = {"pulumi.com/skipAwait": "true"}
    return {
        **head,
        "spec": {
            "selector": {"matchLabels": labels},
            "updateStrategy": {"type": "RollingUpdate"},
            "template": {"metadata": {"labels": dict(labels)}, "spec": pod},
        },
    }
