"""A Helm release that failed. Its provider stores the new values anyway, and would see nothing left to do."""

from __future__ import annotations

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings.ids import finding
from flyte_fleet.resources.reporting import fail_update, warn
from flyte_fleet.spec.declaration import Declaration


def description(recorded: Json | None, declaration: Declaration) -> str | None:
    """Return the release's description: a new one after a failure, since a change makes the provider upgrade again.

    Helm's `atomic` is no answer, because it would start the old server on a database that the new one has migrated.
    """
    if dig(recorded, "status", "status") != "failed":
        kept: str | None = dig(recorded, "description")
        return kept or None
    revision = int(dig(recorded, "status", "revision") or 0)
    message = f"revision {revision} of the release {declaration.spec.flyte.release} failed, so this update tries again"
    fix = f"If it fails again, no pool is deleted. {_diagnosis(declaration)} Mend that, and run `pulumi up`."
    warn(finding("release-retried", message, fix, declaration.source.where("flyte")), declaration)
    return f"Retry of revision {revision}"


def check_status(status: str | None, declaration: Declaration) -> None:
    """Fail the update unless Helm has the release as deployed."""
    if status in (None, "deployed"):
        return
    flyte = declaration.spec.flyte
    target = f"{flyte.release} --namespace {flyte.namespace}"
    message = f"Helm gives the status of the release {flyte.release} as {status}. No pool has been deleted"
    if status == "failed":
        fix = f"{_diagnosis(declaration)} Mend that, and run `pulumi up`, which upgrades the release again."
    else:
        fix = (
            f"Helm is at work on it, or was stopped. If it was stopped, run `helm history {target}`, and then "
            f"`helm rollback {target} REVISION` with the last revision listed. Then run `pulumi up --refresh`."
        )
    fail_update(finding("release-failed", message, fix, declaration.source.where("flyte")))


def _diagnosis(declaration: Declaration) -> str:
    flyte = declaration.spec.flyte
    history = f"helm history {flyte.release} --namespace {flyte.namespace}"
    return f"`{history}` and the log of Flyte's pod show the cause."
