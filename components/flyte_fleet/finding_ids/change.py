"""The findings that only `diff` raises."""

from flyte_fleet.findings import Severity

IDS: dict[str, Severity] = {
    "deploy-deletes-pools": "error",
    "expected-pool-removed": "error",
    "protected-pool": "error",
    "access-changed": "warning",
    "cluster-changed": "warning",
    "deploy-deletes-manifests": "warning",
    "flyte-downgrade": "warning",
    "flyte-major-change": "warning",
    "new-taint": "warning",
    "old-stack-unreadable": "warning",
    "pool-draining": "warning",
    "pool-removed": "warning",
    "pool-replaced": "warning",
    "pool-turns-existing": "warning",
    "pool-turns-managed": "warning",
    "release-joins": "warning",
    "release-left": "warning",
    "release-renamed": "warning",
    "stack-deleted": "warning",
    "task-stranded": "warning",
    "zone-removed": "warning",
    "deploy-starts": "note",
    "drained-pool-removed": "note",
    "protection-removed": "note",
    "values-to-apply": "note",
}
