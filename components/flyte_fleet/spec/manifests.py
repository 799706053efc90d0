"""The shape of the Kubernetes objects that users hand over, as far as placement reads them."""

from __future__ import annotations

from typing import Any

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from flyte_fleet.spec.fields import QuantityText, SpecModel
from flyte_fleet.spec.validation import ErrorList, did_you_mean, validate

_POD_SPEC_KEYS = """
    activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy enableServiceLinks
    hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride imagePullSecrets initContainers
    nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName readinessGates resourceClaims
    resources restartPolicy runtimeClassName schedulerName schedulingGates securityContext serviceAccount
    serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds tolerations
    topologySpreadConstraints volumes
""".split()  # noqa: SIM905


class Shape(SpecModel):
    """Kubernetes has many more keys than placement reads, and they pass as they are."""

    model_config = ConfigDict(extra="ignore", alias_generator=to_camel)


class RequirementShape(Shape):
    key: str = ""
    operator: str = ""
    values: list[str] = []


class TermShape(Shape):
    match_expressions: list[RequirementShape] = []
    match_fields: list[RequirementShape] = []


class RequiredShape(Shape):
    node_selector_terms: list[TermShape] = []


class PreferredShape(Shape):
    weight: int = 0
    preference: TermShape | None = None


class NodeAffinityShape(Shape):
    required_during_scheduling_ignored_during_execution: RequiredShape | None = None
    preferred_during_scheduling_ignored_during_execution: list[PreferredShape] = []


class AffinityShape(Shape):
    node_affinity: NodeAffinityShape | None = None


class TolerationShape(Shape):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class ResourcesShape(Shape):
    requests: dict[str, QuantityText] = {}
    limits: dict[str, QuantityText] = {}


class ContainerShape(Shape):
    name: str = ""
    resources: ResourcesShape | None = None
    env: list[dict[str, Any]] = []


class PodSpecShape(Shape):
    containers: list[ContainerShape] = []
    init_containers: list[ContainerShape] = []
    node_selector: dict[str, str] = {}
    tolerations: list[TolerationShape] = []
    affinity: AffinityShape | None = None
    overhead: dict[str, QuantityText] = {}
    resources: ResourcesShape | None = None
    volumes: list[dict[str, Any]] = []


class MetadataShape(Shape):
    name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class PodShape(Shape):
    metadata: MetadataShape | None = None
    spec: PodSpecShape | None = None


class PodTemplateShape(Shape):
    metadata: MetadataShape | None = None
    template: PodShape | None = None


def check_shape(shape: type[Shape], faults: ErrorList, *path: str) -> None:
    """Checks the part of the document at `path`, and records its faults at their own lines."""
    part = ErrorList(faults.source.under(*path))
    validate(shape, part)
    faults.found += part.found


def check_pod_template(pod_spec: dict[str, Any], faults: ErrorList) -> None:
    path = ("flyte", "pod_template")
    check_shape(PodSpecShape, faults, *path)
    for key in pod_spec:
        if key not in _POD_SPEC_KEYS:
            fix = did_you_mean(key, _POD_SPEC_KEYS, "Write what stands under a pod's `spec:`, such as volumes.")
            faults.add((*path, key), f"a pod spec has no key {key!r}", fix)
    if "nodeName" in pod_spec:
        faults.add((*path, "nodeName"), "this would put every task on one node, past the scheduler", "Remove it.")
    for kind in ("containers", "initContainers"):
        containers = pod_spec.get(kind)
        for position, container in enumerate(containers if isinstance(containers, list) else ()):
            if not (isinstance(container, dict) and container.get("name")):
                fix = "Name it `default` to reach every container of a task, or `primary` for the main one."
                faults.add((*path, kind, position), "this container has no name", fix)
