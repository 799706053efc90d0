"""The pod that Flyte builds for a plain task, in the order of its `ApplyFlytePodConfiguration`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from flyte_fleet.documents.document import Json
from flyte_fleet.flyte.config import AcceleratorRules, FlyteConfig
from flyte_fleet.flyte.devices import NVIDIA, find_device
from flyte_fleet.flyte.resources import check_registration, container_resources, sidecar_resources
from flyte_fleet.flyte.sdk import check_task, is_inline, sent_device
from flyte_fleet.flyte.task import UNPARTITIONED, Task
from flyte_fleet.flyte.templates import (
    DEFAULT,
    PRIMARY,
    base_template,
    container_named,
    merge_onto_template,
    merge_specs,
)
from flyte_fleet.flyte.versions import FlyteVersion, Trait
from flyte_fleet.kube.selectors import REQUIRED, Requirement
from flyte_fleet.kube.taints import Toleration

_has = lru_cache(maxsize=256)(FlyteVersion.has)
# The default size of `plugins.k8s.co-pilot`.
_COPILOT_SIZE = {"cpu": "500m", "memory": "128Mi"}
_COPILOT = {
    "name": "flyte-copilot-uploader",
    "image": "placeholder",
    "restartPolicy": "Always",
    "resources": {"requests": _COPILOT_SIZE, "limits": _COPILOT_SIZE},
}


def build_plain_pod(config: FlyteConfig, task: Task, templates: Mapping[str, Json]) -> Json:
    """Return the Pod that Flyte submits, before admission. Raises Rejected."""
    version = config.version
    check_task(task, version)
    if _has(version, Trait.TASK_RESOURCES):
        check_registration(config, task)
    template = base_template(config, task, templates)
    template_spec = (template or {}).get("spec") or {}
    rules = _accelerator_rules(config, task.accelerator)
    sizes = template_spec if template_spec and _has(version, Trait.READS_TEMPLATE_RESOURCES) else {}
    from_template = _template_resources(sizes, PRIMARY)
    resources = container_resources(config, task, is_inline(task), rules.resource_name, from_template)
    spec = _platform_spec(config, task, _own_spec(config, task, resources, sizes))
    for base in (rules.pod_spec, template_spec):
        if base:
            spec = merge_onto_template(base, spec, _has(version, Trait.KEEPS_TEMPLATE_INIT_CONTAINERS))
    limits = [name for container in spec["containers"] for name in container["resources"]["limits"]]
    if task.accelerator and any(name in limits for name in config.accelerator_resources):
        add_accelerator(spec, config, task.accelerator, task.partition)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": _metadata(config, template), "spec": spec}


def _template_resources(template_spec: Json, name: str) -> Json | None:
    """Return what a container of this name takes from the template. Flyte reads `primary` even for a sidecar."""
    found = (container_named(template_spec, each) for each in (name, PRIMARY, DEFAULT))
    return next((container.get("resources") for container in found if container), None) if template_spec else None


def _accelerator_rules(config: FlyteConfig, accelerator: str | None) -> AcceleratorRules:
    if not accelerator:
        return config.gpu
    device = find_device(accelerator)
    return config.device_classes.get(device.device_class if device else NVIDIA, config.gpu)


def _own_spec(config: FlyteConfig, task: Task, resources: Json, template_spec: Json) -> Json:
    """Return the task's containers, and whatever else its inline pod template sets."""
    spec = task.inline_pod.spec if task.inline_pod else {}
    primary, *others = spec.get("containers") or [{}]
    resources = merge_specs(primary.get("resources"), resources)
    spec["containers"] = [{"name": PRIMARY, "image": "placeholder", "resources": resources}, *others]
    for container in others:
        inherited = _template_resources(template_spec, container["name"]) or {}
        written = {side: inherited[side] for side in ("requests", "limits") if inherited.get(side)}
        container["resources"] = sidecar_resources(config, merge_specs(written, container.get("resources") or {}))
    for container in spec.get("initContainers", ()):
        container["resources"] = sidecar_resources(config, container.get("resources"), config.version.major == 1)
    if task.has_copilot:
        spec["initContainers"] = [_COPILOT, *spec.get("initContainers", ())]
    return spec


def _platform_spec(config: FlyteConfig, task: Task, own: Json) -> Json:
    """Return a pod spec with the config's tolerations, selectors and affinity, as Flyte's `UpdatePod` does."""
    tolerations: list[Json] = []
    resources = [container["resources"] for container in own["containers"]]
    for name in dict.fromkeys(name for each in resources for name in each["limits"] | each["requests"]):
        tolerations += config.resource_tolerations.get(name, ())
    selector = {**config.default_node_selector, **task.node_selector}
    if task.interruptible:
        tolerations += config.interruptible_tolerations
        selector.update(config.interruptible_node_selector)
    tolerations += config.default_tolerations
    tolerations += map(Toleration.manifest, task.tolerations)
    optional = {
        "nodeSelector": selector,
        "tolerations": tolerations,
        "affinity": config.default_affinity,
        "schedulerName": config.scheduler_name,
        "serviceAccountName": config.service_account,
        "hostNetwork": config.host_network,
    }
    spec: Json = {"restartPolicy": "Never", "containers": own["containers"]}
    spec |= {key: value for key, value in optional.items() if value} | own
    requirement = config.interruptible_requirement if task.interruptible else config.non_interruptible_requirement
    if requirement is not None:
        _require(spec, config, requirement)
    return spec


def add_accelerator(spec: Json, config: FlyteConfig, name: str, partition: str | None) -> None:
    """Require and tolerate the accelerator in `spec`, as Flyte's `ApplyGPUNodeSelectors` does."""
    rules = _accelerator_rules(config, name)
    sent = sent_device(name, config.version)
    _select(spec, config, rules.device_label, config.accelerator_devices.get(sent.upper(), sent))
    if partition == UNPARTITIONED:
        _require(
            spec,
            config,
            rules.unpartitioned_requirement or Requirement(rules.partition_label, "DoesNotExist").manifest(),
        )
        if rules.unpartitioned_toleration is not None:
            _tolerate(spec, config, rules.unpartitioned_toleration)
    elif partition:
        _select(spec, config, rules.partition_label, partition)


def _select(spec: Json, config: FlyteConfig, label: str, value: str) -> None:
    _require(spec, config, Requirement(label, "In", (value,)).manifest())
    _tolerate(spec, config, Toleration(label, "Equal", value, "NoSchedule").manifest())


def _tolerate(spec: Json, config: FlyteConfig, toleration: Json) -> None:
    spec["tolerations"] = _with(spec.get("tolerations"), toleration, config)


def _require(spec: Json, config: FlyteConfig, requirement: Json) -> None:
    """Add the requirement to every required term, copying the affinity on the way since it may be shared."""
    affinity = spec.get("affinity") or {}
    node_affinity = affinity.get("nodeAffinity") or {}
    terms = [
        {**term, "matchExpressions": _with(term.get("matchExpressions"), requirement, config)}
        for term in (node_affinity.get(REQUIRED) or {}).get("nodeSelectorTerms") or [{}]
    ]
    spec["affinity"] = {**affinity, "nodeAffinity": {**node_affinity, REQUIRED: {"nodeSelectorTerms": terms}}}


def _with(rules: list[Json] | None, rule: Json, config: FlyteConfig) -> list[Json]:
    """Return the rules with one more. Newer versions of Flyte skip a rule that is already there."""
    if rules and _has(config.version, Trait.SKIPS_REPEATED_RULES) and rule in rules:
        return rules
    return [*(rules or ()), rule]


def _metadata(config: FlyteConfig, template: Json | None) -> Json:
    own = (template or {}).get("metadata") or {}
    metadata: Json = {"name": "task", "namespace": config.pod_namespace}
    for key, defaults in (("labels", config.labels), ("annotations", config.annotations)):
        if entries := {**defaults, **(own.get(key) or {})}:
            metadata[key] = entries
    return metadata
