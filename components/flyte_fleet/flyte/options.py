"""The options that Flyte knows under `plugins.k8s` and `task_resources`, and the type of each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from flyte_fleet.findings import KeyPath
from flyte_fleet.flyte.decoding import (
    Decoder,
    duration,
    flag,
    integer,
    list_of,
    map_of,
    quantity,
    struct,
    text,
    toleration,
    tolerations,
)
from flyte_fleet.flyte.devices import BUILT_IN_CLASSES
from flyte_fleet.flyte.versions import FLYTE_2, FlyteVersion, VersionRange
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, GPU, MEMORY
from flyte_fleet.kube.selectors import PREFERRED, REQUIRED

K8S = ("plugins", "k8s")
# The keys under `task_resources.defaults` and `task_resources.limits`, and the resource that each stands for.
TASK_RESOURCE_KEYS = {"cpu": CPU, "memory": MEMORY, "gpu": GPU, "ephemeralStorage": EPHEMERAL_STORAGE}


def _quantity_text(raw: Any, path: KeyPath) -> str:
    return str(quantity(raw, path) or 0)


_texts = list_of(text)
_text_map = map_of(text)
_any_struct = struct({})
_requirement = struct({"key": text, "operator": text, "values": _texts}, {"key": "", "operator": ""})
_node_term = struct({"matchExpressions": list_of(_requirement), "matchFields": list_of(_requirement)})
_label_selector = struct({"matchLabels": _text_map, "matchExpressions": list_of(_requirement)})
_pod_term = struct(
    {
        "labelSelector": _label_selector,
        "namespaces": _texts,
        "topologyKey": text,
        "namespaceSelector": _label_selector,
        "matchLabelKeys": _texts,
        "mismatchLabelKeys": _texts,
    },
    {"topologyKey": ""},
)
_pod_affinity = struct(
    {
        REQUIRED: list_of(_pod_term),
        PREFERRED: list_of(struct({"weight": integer, "podAffinityTerm": _pod_term}, {"weight": 0})),
    }
)
_node_affinity = struct(
    {
        REQUIRED: struct({"nodeSelectorTerms": list_of(_node_term)}),
        PREFERRED: list_of(struct({"weight": integer, "preference": _node_term}, {"weight": 0, "preference": {}})),
    }
)
_affinity = struct({"nodeAffinity": _node_affinity, "podAffinity": _pod_affinity, "podAntiAffinity": _pod_affinity})
_resources = struct({"requests": map_of(_quantity_text), "limits": map_of(_quantity_text)})
_pod_spec = struct(
    {
        "containers": list_of(struct({"name": text, "resources": _resources})),
        "nodeSelector": _text_map,
        "tolerations": tolerations,
        "affinity": _affinity,
        "overhead": map_of(_quantity_text),
        "hostNetwork": flag,
        **dict.fromkeys(("nodeName", "schedulerName", "priorityClassName", "runtimeClassName"), text),
    }
)
_device_class = struct(
    {
        "resource-name": text,
        "device-node-label": text,
        "partition-size-node-label": text,
        "unpartitioned-node-selector-requirement": _requirement,
        "unpartitioned-toleration": toleration,
        "pod-template": struct({"template": struct({"spec": _pod_spec})}),
    }
)
_co_pilot = struct(
    {
        **dict.fromkeys(("name", "image", "cpu", "memory", "storage"), text),
        **dict.fromkeys(("default-input-path", "default-output-path", "input-vol-name", "output-vol-name"), text),
        "start-timeout": duration,
    }
)
_resource_set = struct(dict.fromkeys(TASK_RESOURCE_KEYS, quantity))
task_resources = struct({"defaults": _resource_set, "limits": _resource_set})


class Option(NamedTuple):
    decode: Decoder
    # Whether it affects where a pod runs.
    placement: bool = False
    # Viper reads an option whose built-in value is nil as one piece, so dots in its keys survive.
    read_whole: bool = False
    versions: VersionRange = VersionRange()


# K8sPluginConfig, in flyteplugins/go/tasks/pluginmachinery/flytek8s/config/config.go.
K8S_OPTIONS: Mapping[str, Option] = {
    "default-cpus": Option(quantity, placement=True),
    "default-memory": Option(quantity, placement=True),
    "default-tolerations": Option(tolerations, placement=True, read_whole=True),
    "default-node-selector": Option(_text_map, placement=True, read_whole=True),
    "default-affinity": Option(_affinity, placement=True),
    "default-pod-template-name": Option(text, placement=True),
    "scheduler-name": Option(text, placement=True),
    "interruptible-tolerations": Option(tolerations, placement=True, read_whole=True),
    "interruptible-node-selector": Option(_text_map, placement=True, read_whole=True),
    "interruptible-node-selector-requirement": Option(_requirement, placement=True, read_whole=True),
    "non-interruptible-node-selector-requirement": Option(_requirement, placement=True, read_whole=True),
    "resource-tolerations": Option(map_of(tolerations), placement=True, read_whole=True),
    "gpu-resource-name": Option(text, placement=True),
    "gpu-device-node-label": Option(text, placement=True),
    "gpu-partition-size-node-label": Option(text, placement=True),
    "gpu-unpartitioned-node-selector-requirement": Option(_requirement, placement=True, read_whole=True),
    "gpu-unpartitioned-toleration": Option(toleration, placement=True, read_whole=True),
    "accelerator-devices": Option(_text_map, placement=True, versions=FLYTE_2),
    "accelerator-device-classes": Option(map_of(_device_class), placement=True, versions=FLYTE_2),
    # The pod plugin never uses this one; the Ray, Spark, Dask and Kubeflow plugins do.
    "add-tolerations-for-extended-resources": Option(_texts, placement=True, versions=VersionRange((1, 14, 0))),
    "default-annotations": Option(_text_map),
    "default-labels": Option(_text_map, read_whole=True),
    "default-env-vars": Option(_text_map, read_whole=True),
    "default-env-vars-from-env": Option(_text_map, read_whole=True),
    "default-env-from-configmaps": Option(_texts, read_whole=True),
    "default-env-from-secrets": Option(_texts, read_whole=True),
    "default-pod-security-context": Option(_any_struct, read_whole=True),
    "default-security-context": Option(_any_struct, read_whole=True),
    "default-pod-dns-config": Option(_any_struct, read_whole=True),
    "default-pod-template-resync": Option(duration),
    "co-pilot": Option(_co_pilot),
    "image-pull-policy": Option(text),
    "inject-finalizer": Option(flag),
    "delete-resource-on-finalize": Option(flag),
    "enable-host-networking-pod": Option(flag),
    "send-object-events": Option(flag),
    "create-container-error-grace-period": Option(duration),
    "create-container-config-error-grace-period": Option(duration),
    "image-pull-backoff-grace-period": Option(duration),
    "pod-pending-timeout": Option(duration),
    "update-base-backoff-duration": Option(integer, versions=VersionRange((1, 13, 1))),
    "update-backoff-retries": Option(integer, versions=VersionRange((1, 13, 1))),
    "enable-distributed-error-aggregation": Option(flag, versions=VersionRange((1, 14, 1), (2, 0, 0))),
    "disable-inject-owner-references": Option(flag, versions=FLYTE_2),
}


def k8s_options(version: FlyteVersion) -> dict[str, Option]:
    """Return the keys under `plugins.k8s` that this version reads. It silently ignores any other."""
    return {name: option for name, option in K8S_OPTIONS.items() if version.within(option.versions)}


def options_read_whole(version: FlyteVersion) -> list[str]:
    """Return the dotted names of the options that Viper reads as one value, without splitting their keys at dots."""
    options = k8s_options(version)
    names = [name for name, option in options.items() if option.read_whole]
    if "accelerator-device-classes" in options:
        nil_fields = ("unpartitioned-node-selector-requirement", "unpartitioned-toleration", "pod-template")
        names += [f"accelerator-device-classes.{name.lower()}.{nil}" for name in BUILT_IN_CLASSES for nil in nil_fields]
    return [".".join((*K8S, name)) for name in names]
