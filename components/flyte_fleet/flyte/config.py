"""Flyte's config as its server holds it, after Helm, Viper and the built-in defaults."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flyte_fleet.documents.document import Json, dig, nested
from flyte_fleet.documents.secrets import MASK
from flyte_fleet.documents.value_types import type_name
from flyte_fleet.findings import Where
from flyte_fleet.flyte.decoding import struct, text
from flyte_fleet.flyte.devices import BUILT_IN_CLASSES, BUILT_IN_DEVICES
from flyte_fleet.flyte.options import K8S, TASK_RESOURCE_KEYS, k8s_options, options_read_whole, task_resources
from flyte_fleet.flyte.settings import locate, read_settings
from flyte_fleet.flyte.task import Rejected
from flyte_fleet.flyte.tpl import Renderer, is_unknown
from flyte_fleet.flyte.values import COMPONENTS, INLINE, external_config_key
from flyte_fleet.flyte.versions import FlyteVersion, Trait
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.resources import CPU, GPU, MEMORY

CORE_FILE = "000-core.yaml"
INLINE_FILE = "100-inline-config.yaml"
# Because the chart has a map here, Viper drops a list or text that the user puts in its place.
CHART_FILES = {"001-plugins.yaml": nested(K8S, {"co-pilot": {"image": "flytecopilot"}})}

# flyteadmin/pkg/runtime/task_resource_provider.go
_BUILT_IN_RESOURCES = {"defaults": {CPU: "2", MEMORY: "200Mi"}, "limits": {CPU: "2", MEMORY: "1Gi", GPU: "1"}}
BUILT_IN_ANNOTATIONS: Json = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
_BUILT_IN_K8S: Json = {
    "default-cpus": Quantity.parse("1"),
    "default-memory": Quantity.parse("1Gi"),
    "default-annotations": BUILT_IN_ANNOTATIONS,
    "gpu-resource-name": GPU,
    "gpu-device-node-label": "k8s.amazonaws.com/accelerator",
    "gpu-partition-size-node-label": "k8s.amazonaws.com/gpu-partition-size",
}


@dataclass(frozen=True)
class AcceleratorRules:
    """How a named accelerator becomes a resource, affinity and tolerations."""

    resource_name: str
    device_label: str
    partition_label: str
    unpartitioned_requirement: Json | None
    unpartitioned_toleration: Json | None
    pod_spec: Json | None = None


@dataclass(frozen=True)
class FlyteConfig:
    """The settings that decide a task's pod.

    Tolerations, requirements and affinity are manifests that pods share, so they must not be modified.
    """

    version: FlyteVersion
    # The namespace of Flyte's server.
    namespace: str
    # None on Flyte 1, which has one for each project and domain.
    task_namespace: str | None
    # The namespace given to simulated pods. On Flyte 1 it is that of the chart's default project, in `development`.
    pod_namespace: str
    service_account: str
    # What a task gets when it asks for nothing, and the most that it can have. Zeros are left out.
    defaults: Mapping[str, Quantity]
    limits: Mapping[str, Quantity]
    default_pod_template_name: str
    scheduler_name: str
    host_network: bool
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    default_tolerations: list[Json]
    default_node_selector: Mapping[str, str]
    default_affinity: Json
    interruptible_tolerations: list[Json]
    interruptible_node_selector: Mapping[str, str]
    interruptible_requirement: Json | None
    non_interruptible_requirement: Json | None
    resource_tolerations: Mapping[str, list[Json]]
    # The `gpu-*` options. On Flyte 2 a named device follows its class, which falls back to these.
    gpu: AcceleratorRules
    device_classes: Mapping[str, AcceleratorRules]
    accelerator_devices: Mapping[str, str]
    # The resource names that Flyte treats as accelerators.
    accelerator_resources: tuple[str, ...]

    @property
    def gpu_device_node_label(self) -> str:
        return self.gpu.device_label

    @property
    def gpu_partition_size_node_label(self) -> str:
        return self.gpu.partition_label


def load_config(
    values: Json, version: FlyteVersion, release: str = "flyte-binary", namespace: str = "flyte"
) -> FlyteConfig:
    """Return the config that the flyte-binary chart's values give. Raises Rejected, with a path into the values."""
    files = chart_files(values, version, release, namespace)
    try:
        return load_config_files(files, version, namespace)
    except Rejected as error:
        source = (COMPONENTS,) if error.path[0] == CORE_FILE else INLINE
        raise Rejected("config", error.message, (*source, *error.path[1:])) from None


def chart_files(
    values: Json, version: FlyteVersion, release: str = "flyte-binary", namespace: str = "flyte"
) -> dict[str, Json]:
    """Return the files of the chart's ConfigMap, reduced to what affects placement. Raises Rejected."""
    if external_config_key(values):
        return {}
    renderer = Renderer(values, release, namespace)
    components, inline = _rendered_map(renderer, COMPONENTS), _rendered_map(renderer, *INLINE)
    return {
        # Chart 1 puts these under `flyte`, where nothing affects placement.
        CORE_FILE: components if version.major > 1 else {},
        **CHART_FILES,
        INLINE_FILE: inline,
    }


def _rendered_map(renderer: Renderer, *path: str) -> Json:
    data = renderer.render(*path)
    if data and data != MASK and not isinstance(data, dict):
        raise Rejected("config", f"{Where(path=path).key} must be a map, but is {type_name(data)}", path)
    return data if isinstance(data, dict) else {}


def load_config_files(files: Mapping[str, Json], version: FlyteVersion, namespace: str = "flyte") -> FlyteConfig:
    """Return the config from a ConfigMap's parsed files. Raises Rejected, with a path that starts at a file's name."""
    for name, file in files.items():
        if file is not None and not isinstance(file, dict):
            raise Rejected("config", f"Flyte does not start: {name} must be a map, but is {type_name(file)}", (name,))
    try:
        return _decode(read_settings(files, version, options_read_whole(version)), version, namespace)
    except Rejected as error:
        raise Rejected("config", error.message, locate(files, error.path)) from None


def _decode(settings: Json, version: FlyteVersion, namespace: str) -> FlyteConfig:
    options = struct({name: option.decode for name, option in k8s_options(version).items()}, keep_empty=True)
    k8s = _BUILT_IN_K8S | (options(dig(settings, *K8S), K8S) or {})
    gpu = AcceleratorRules(
        k8s["gpu-resource-name"],
        k8s["gpu-device-node-label"],
        k8s["gpu-partition-size-node-label"],
        k8s.get("gpu-unpartitioned-node-selector-requirement"),
        k8s.get("gpu-unpartitioned-toleration"),
    )
    has_classes = version.has(Trait.DEVICE_CLASSES)
    classes = k8s.get("accelerator-device-classes", BUILT_IN_CLASSES if has_classes else {})
    device_classes = {name.upper(): _class_rules(fields or {}, gpu) for name, fields in classes.items()}
    if version.has(Trait.TASK_RESOURCES):
        defaults, limits = _task_resources(settings)
    else:
        defaults, limits = {CPU: k8s["default-cpus"], MEMORY: k8s["default-memory"]}, {}
    pod_namespace = _pod_namespace(settings, version)
    account = ("flyteadmin", "k8sserviceaccount") if version.major == 1 else ("executor", "defaultk8sserviceaccount")
    return FlyteConfig(
        version=version,
        namespace=namespace,
        task_namespace=None if version.major == 1 else pod_namespace,
        pod_namespace=pod_namespace,
        service_account=_known_text(settings, *account),
        defaults={name: amount for name, amount in defaults.items() if amount},
        limits={name: amount for name, amount in limits.items() if amount},
        default_pod_template_name=k8s.get("default-pod-template-name", ""),
        scheduler_name=k8s.get("scheduler-name", ""),
        host_network=k8s.get("enable-host-networking-pod", False),
        labels=k8s.get("default-labels", {}),
        annotations=k8s["default-annotations"],
        default_tolerations=k8s.get("default-tolerations", []),
        default_node_selector=k8s.get("default-node-selector", {}),
        default_affinity=k8s.get("default-affinity", {}),
        interruptible_tolerations=k8s.get("interruptible-tolerations", []),
        interruptible_node_selector=k8s.get("interruptible-node-selector", {}),
        interruptible_requirement=k8s.get("interruptible-node-selector-requirement"),
        non_interruptible_requirement=k8s.get("non-interruptible-node-selector-requirement"),
        resource_tolerations=k8s.get("resource-tolerations", {}),
        gpu=gpu,
        device_classes=device_classes,
        accelerator_devices=k8s.get("accelerator-devices", BUILT_IN_DEVICES if has_classes else {}),
        accelerator_resources=tuple(dict.fromkeys(rules.resource_name for rules in (gpu, *device_classes.values()))),
    )


def _class_rules(fields: Json, gpu: AcceleratorRules) -> AcceleratorRules:
    return AcceleratorRules(
        fields.get("resource-name", gpu.resource_name),
        fields.get("device-node-label", gpu.device_label),
        fields.get("partition-size-node-label", gpu.partition_label),
        fields.get("unpartitioned-node-selector-requirement", gpu.unpartitioned_requirement),
        fields.get("unpartitioned-toleration", gpu.unpartitioned_toleration),
        dig(fields, "pod-template", "template", "spec"),
    )


def _task_resources(settings: Json) -> tuple[dict[str, Quantity], ...]:
    given: Any = task_resources(settings.get("task_resources"), ("task_resources",))
    return tuple(
        {name: Quantity.parse(amount) for name, amount in built_in.items()}
        | {TASK_RESOURCE_KEYS[key]: amount for key, amount in (dig(given, block) or {}).items()}
        for block, built_in in _BUILT_IN_RESOURCES.items()
    )


def _pod_namespace(settings: Json, version: FlyteVersion) -> str:
    if version.major > 1:
        # The chart's default is "flyte", whatever the namespace of the release.
        return _known_text(settings, "actions", "kubernetes", "namespace") or "flyte"
    template = _known_text(settings, "namespace_mapping", "template") or "{{ project }}-{{ domain }}"
    example = {"project": "flytesnacks", "domain": "development"}
    return re.sub(r"\{\{ (project|domain) \}\}", lambda match: example[match[1]], template)


def _known_text(settings: Json, *path: str) -> str:
    raw = dig(settings, *path)
    return "" if is_unknown(raw) else text(raw, path)
