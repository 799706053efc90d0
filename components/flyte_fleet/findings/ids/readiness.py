"""The findings about whether a task can start and do its work, from `check`."""

from flyte_fleet.findings import Severity

IDS: dict[str, Severity] = {
    "default-task-too-big": "warning",
    "only-spot": "warning",
    "no-default-gpu-pool": "warning",
    "tight-fit": "warning",
    "no-database": "warning",
    "no-database-password": "warning",
    "no-bucket": "warning",
    "wrong-storage-prefix": "warning",
    "second-bucket-closed": "warning",
    "no-server-identity": "warning",
    "no-task-identity": "warning",
    "task-account-missing": "warning",
    "task-variable-missing": "warning",
    "rules-not-granted": "warning",
    "chart-unpublished": "warning",
    "node-identity-malformed": "warning",
    "mount-without-volume": "error",
    "task-credentials-unseen": "note",
}
