"""A check for a size of memory or disk that lacks its unit."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.findings import Finding, Where
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.task import Task
from flyte_fleet.kube.quantity import MIB


def check_units(task: Task, where: Where | None = None) -> Iterator[Finding]:
    """Yield a warning for each size below 1Mi. Kubernetes reads `16` as bytes, and `512m` as half a byte."""
    for prefix, resources in (("", task.requests), ("limits.", task.limits)):
        for key, size in (("memory", resources.memory), ("ephemeral_storage", resources.ephemeral_storage)):
            if size and size.units < MIB and size.style != "binary":
                is_fraction = str(size).endswith("m") and size.units == 1
                meant = f"{size.millis}Mi" if is_fraction else f"{size.millis / 1000:g}Gi"
                message = f"{prefix}{key} is {size}, which Kubernetes reads as {size.millis / 1000:g} bytes"
                yield finding("size-without-unit", message, f"Write it with a unit, such as {meant}.", where)
