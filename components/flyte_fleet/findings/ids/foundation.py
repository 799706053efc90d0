"""The findings about a foundation."""

from flyte_fleet.findings import Severity

IDS: dict[str, Severity] = {
    "api-open-to-all": "note",
    "karpenter-too-old": "warning",
    "network-too-small": "warning",
    "unknown-region": "warning",
    "machine-not-in-zone": "warning",
    "tasks-on-system-pool": "warning",
}

# Those that only `diff` raises.
OF_A_CHANGE: dict[str, Severity] = {
    "cluster-version-refused": "error",
    "foundation-edit-refused": "error",
    "protected-foundation": "error",
    "cluster-access-narrowed": "warning",
    "cluster-upgraded": "warning",
    "data-deletable": "warning",
    "database-restarts": "warning",
    "foundation-removed": "warning",
    "foundation-replaced": "warning",
    "karpenter-turned-off": "warning",
    "system-pool-replaced": "warning",
    "karpenter-turned-on": "note",
}
