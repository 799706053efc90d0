"""The findings about whether a task can start and do its work, from `check`."""

from flyte_fleet.findings import Severity

IDS: dict[str, Severity] = {
    "default-task-too-big": "warning",
    "only-spot": "warning",
    "no-default-gpu-pool": "warning",
    "tight-fit": "warning",
}
