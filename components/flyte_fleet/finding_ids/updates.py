"""The findings that `pulumi up` raises from what it sees in the cloud and the cluster."""

from flyte_fleet.findings import Severity

IDS: dict[str, Severity] = {}
