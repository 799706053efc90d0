"""Detects and retries a failed Helm release. The provider saves its new values anyway, so it would not retry."""

from __future__ import annotations

from typing import Any

import pulumi

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings.ids import finding
from flyte_fleet.resources.reporting import fail_update, warn
from flyte_fleet.spec.declaration import Declaration


def description(recorded: Json | None, declaration: Declaration) -> str | None:
    """Return the release's description. After a failure it is a new one, which makes the provider upgrade again.

    Helm's `atomic` is not used, because it would start the old server on a database that the new one has migrated.
    """
    if dig(recorded, "status", "status") != "failed":
        kept: str | None = dig(recorded, "description")
        return kept or None
    revision = int(dig(recorded, "status", "revision") or 0)
    message = f"revision {revision} of the release {declaration.spec.flyte.release} failed, so this update tries again"
    fix = f"If it fails again, no pool is deleted. {_diagnosis(declaration)} Fix that, and run `pulumi up`."
    warn(finding("release-retried", message, fix, declaration.source.where("flyte")), declaration)
    return f"Retry of revision {revision}"


async def check_status(reported: pulumi.Output[Any], declaration: Declaration) -> None:
    """Fail the update unless Helm reports the release as deployed."""
    flyte, where = declaration.spec.flyte, declaration.source.where("flyte")
    # With --continue-on-error a failed release has no status, and Pulumi goes on to delete unless the program fails.
    if not await reported.is_known() and not pulumi.runtime.is_dry_run():
        message = f"Pulumi failed to deploy the release {flyte.release}, or skipped it. No pool has been deleted"
        fix = "Fix the error that Pulumi printed, and run `pulumi up` again. With --target, include the release."
        fail_update(finding("release-failed", message, fix, where))
    status = dig(await reported.future(), "status")
    if status in (None, "deployed"):
        return
    target = f"{flyte.release} --namespace {flyte.namespace}"
    message = f"Helm gives the status of the release {flyte.release} as {status}. No pool has been deleted"
    if status == "failed":
        fix = f"{_diagnosis(declaration)} Fix that, and run `pulumi up`, which upgrades the release again."
    else:
        fix = (
            f"Helm is still running, or was interrupted. If it was interrupted, run `helm history {target}`, and then "
            f"`helm rollback {target} REVISION` with the last revision listed. Then run `pulumi up --refresh`."
        )
    fail_update(finding("release-failed", message, fix, where))


def _diagnosis(declaration: Declaration) -> str:
    flyte = declaration.spec.flyte
    history = f"helm history {flyte.release} --namespace {flyte.namespace}"
    return f"`{history}` and the log of Flyte's pod show the cause."
