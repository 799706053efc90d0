"""The fields of a pod that bear on where it runs, in one form for a real pod and for the model's."""

import json

from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.resources import read_amounts

# The API server adds these to every pod.
_SYSTEM_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_AS_GIVEN = (
    "nodeSelector",
    "affinity",
    "topologySpreadConstraints",
    "priorityClassName",
    "runtimeClassName",
    "overhead",
)


def of_real_pod(spec):
    tolerations = Demands.of(spec).tolerations
    return _fields(spec, [each for each in tolerations if each.key not in _SYSTEM_TAINTS])


def of_model(placement):
    return _fields(placement.admitted, placement.demands.tolerations)


def _fields(spec, tolerations):
    def sizes(containers):
        resources = (each.get("resources", {}) for each in containers)
        return [{side: dict(read_amounts(each.get(side, {}))) for side in ("requests", "limits")} for each in resources]

    return {key: spec.get(key) or None for key in _AS_GIVEN} | {
        "schedulerName": spec.get("schedulerName") or "default-scheduler",
        "serviceAccountName": spec.get("serviceAccountName") or "default",
        "tolerations": sorted({json.dumps(each.manifest(), sort_keys=True) for each in tolerations}),
        "containers": sizes(spec["containers"]),
        "initContainers": sizes(spec.get("initContainers", ())),
    }
