"""The findings that `pulumi up` raises from what it sees in the cloud and the cluster."""

from flyte_fleet.findings import Severity

IDS: dict[str, Severity] = {
    "pool-failed": "error",
    "pool-unconfirmed": "error",
    "pool-name-taken": "error",
    "karpenter-missing": "error",
    "release-failed": "error",
    "cluster-taken": "error",
    "pool-unhealthy": "warning",
    "release-retried": "warning",
    "cluster-shared": "warning",
}
