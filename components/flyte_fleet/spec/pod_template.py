"""Checks of `flyte.pod_template`, the user's own pod spec."""

from __future__ import annotations

from flyte_fleet.documents.document import Json
from flyte_fleet.kube.shapes import POD_SPEC, shape_problems
from flyte_fleet.spec.validation import ErrorList, did_you_mean

_POD_SPEC_KEYS = """
    activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy enableServiceLinks
    hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride imagePullSecrets initContainers
    nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName readinessGates resourceClaims
    resources restartPolicy runtimeClassName schedulerName schedulingGates securityContext serviceAccount
    serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds tolerations
    topologySpreadConstraints volumes
""".split()  # noqa: SIM905


def check_pod_template(pod_spec: Json, faults: ErrorList) -> None:
    """Record what the API server would reject in the pod spec, and what would break the placement of tasks."""
    path = ("flyte", "pod_template")
    for at, error in shape_problems(pod_spec, POD_SPEC, path):
        faults.add(at, f"this {error.message}", error.fix)
    selector = pod_spec.get("nodeSelector")
    for label, value in selector.items() if isinstance(selector, dict) else ():
        if value is None:
            faults.add((*path, "nodeSelector", label), "this label has no value", "Give it one, or remove it.")
    for key in pod_spec:
        if key not in _POD_SPEC_KEYS:
            fix = did_you_mean(key, _POD_SPEC_KEYS, "Use the keys of a pod's `spec:`, such as volumes.")
            faults.add((*path, key), f"a pod spec has no key {key!r}", fix)
    if "nodeName" in pod_spec:
        faults.add(
            (*path, "nodeName"), "nodeName would bypass the scheduler and put every task on one node", "Remove it."
        )
    for kind in ("containers", "initContainers"):
        containers = pod_spec.get(kind)
        for position, container in enumerate(containers if isinstance(containers, list) else ()):
            if not (isinstance(container, dict) and container.get("name")):
                fix = "Name it `default` to apply it to all of a task's containers, or `primary` for the main one."
                faults.add((*path, kind, position), "this container has no name", fix)
