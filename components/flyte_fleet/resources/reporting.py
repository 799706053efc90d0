"""Findings that only an update can raise, since they come from the cloud or the cluster."""

from __future__ import annotations

import pulumi

from flyte_fleet.assessment import is_accepted
from flyte_fleet.findings import Finding
from flyte_fleet.resources.errors import FleetRunError
from flyte_fleet.spec.declaration import Declaration


def warn(found: Finding, declaration: Declaration) -> None:
    if not is_accepted(found, declaration.spec.accept):
        pulumi.log.warn(str(found))


def fail_update(found: Finding) -> None:
    """End the update with this error. Pulumi deletes last, and deletes nothing once the program has failed.

    A preview only warns: it cannot tell whether an edit will mend the failure, and must not block one that does.
    """
    if not pulumi.runtime.is_dry_run():
        raise FleetRunError([found])
    pulumi.log.warn(f"The update will stop here, unless it mends this:\n{found}")
