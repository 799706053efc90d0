"""Detects and retries a failed Helm release. The provider saves its new values anyway, so it would not retry."""

from __future__ import annotations

from typing import Any, NamedTuple

import pulumi

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import KeyPath
from flyte_fleet.findings.ids import finding
from flyte_fleet.resources.reporting import fail_update, warn
from flyte_fleet.spec.declaration import Declaration

RELEASE = "kubernetes:helm.sh/v3:Release"


class WatchedRelease(NamedTuple):
    name: str
    namespace: str
    # What the release runs, such as Flyte, and the key that asks for it.
    program: str
    key: KeyPath

    @property
    def diagnosis(self) -> str:
        history = f"helm history {self.name} --namespace {self.namespace}"
        return f"`{history}` and the log of {self.program}'s pod show the cause."


def description(recorded: Json | None, release: WatchedRelease, declaration: Declaration) -> str | None:
    """Return the release's description. After a failure it is a new one, which makes the provider upgrade again.

    Helm's `atomic` is not used, because it would start the old server on a database that the new one has migrated.
    """
    if dig(recorded, "status", "status") != "failed":
        kept: str | None = dig(recorded, "description")
        return kept or None
    revision = int(dig(recorded, "status", "revision") or 0)
    message = f"revision {revision} of the release {release.name} failed, so this update tries again"
    fix = f"If it fails again, no pool is deleted. {release.diagnosis} Fix that, and run `pulumi up`."
    warn(finding("release-retried", message, fix, declaration.source.where(*release.key)), declaration)
    return f"Retry of revision {revision}"


async def check_status(reported: pulumi.Output[Any], release: WatchedRelease, declaration: Declaration) -> None:
    """Fail the update unless Helm reports the release as deployed."""
    where = declaration.source.where(*release.key)
    # With --continue-on-error a failed release has no status, and Pulumi goes on to delete unless the program fails.
    if not await reported.is_known() and not pulumi.runtime.is_dry_run():
        message = f"Pulumi failed to deploy the release {release.name}, or skipped it. No pool has been deleted"
        fix = "Fix the error that Pulumi printed, and run `pulumi up` again. With --target, include the release."
        fail_update(finding("release-failed", message, fix, where))
    status = dig(await reported.future(), "status")
    if status in (None, "deployed"):
        return
    target = f"{release.name} --namespace {release.namespace}"
    message = f"Helm gives the status of the release {release.name} as {status}. No pool has been deleted"
    if status == "failed":
        fix = f"{release.diagnosis} Fix that, and run `pulumi up`, which upgrades the release again."
    else:
        fix = (
            f"Helm is still running, or was interrupted. If it was interrupted, run `helm history {target}`, and then "
            f"`helm rollback {target} REVISION` with the last revision listed. Then run `pulumi up --refresh`."
        )
    fail_update(finding("release-failed", message, fix, where))
