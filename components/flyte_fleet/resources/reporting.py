"""How an update reports what it finds in the cloud or the cluster."""

from __future__ import annotations

import pulumi

from flyte_fleet.assessment import is_accepted
from flyte_fleet.findings import Finding
from flyte_fleet.resources.errors import FleetRunError
from flyte_fleet.spec.declaration import Declaration


def warn(found: Finding, declaration: Declaration) -> None:
    """Log the warning, unless the stack lists it under `accept`."""
    if not is_accepted(found, declaration.spec.accept):
        pulumi.log.warn(str(found))


def fail_update(*errors: Finding) -> None:
    """End the update with these errors. Pulumi deletes last, and deletes nothing once the program has failed.

    A preview only warns. It cannot tell whether an edit will fix the failure, and must not block one that does.
    """
    if not pulumi.runtime.is_dry_run():
        raise FleetRunError(errors)
    for error in errors:
        pulumi.log.warn(f"The update will stop with this error, unless your edit fixes it:\n{error}")
