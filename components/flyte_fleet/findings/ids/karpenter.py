"""The findings about pools that Karpenter provisions."""

from flyte_fleet.findings import Severity

IDS: dict[str, Severity] = {
    "karpenter-beside-groups": "warning",
    "node-class-guessed": "warning",
    "nodepool-unlabelled": "warning",
    "pool-sizes-overlap": "warning",
    "two-autoscalers": "note",
}
OF_A_CHANGE: dict[str, Severity] = {
    "nodepool-name-taken": "error",
    "edit-skips-running-nodes": "warning",
    "pending-pods-stay-off": "warning",
}
