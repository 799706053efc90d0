"""The flyte-binary Helm release."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pulumi
from pulumi_kubernetes.helm import v3 as helm

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import Finding, fault
from flyte_fleet.plan.planned import Plan
from flyte_fleet.resources.paths import provider_path
from flyte_fleet.resources.release_status import RELEASE, WatchedRelease, check_status, description
from flyte_fleet.resources.release_values import release_values
from flyte_fleet.resources.state import StackState
from flyte_fleet.spec.declaration import Declaration

_CHART = "flyte-binary"
# The first start pulls the image and migrates the database.
_TIMEOUT_SECONDS = 600
_REVISIONS_KEPT = 10
_FALLBACK_OUTPUT = "adopted_release"
# What an import keeps as it is installed. With `values.*` instead of `values`, the installed values stay secret.
_AS_INSTALLED = ["chart", "compat", "version", "repositoryOpts", "timeout", "maxHistory", "values.*"]


class FlyteRelease(pulumi.ComponentResource):
    def __init__(
        self,
        name: str,
        plan: Plan,
        unsure_values: Json,
        state: StackState,
        children: pulumi.ResourceOptions,
        opts: pulumi.ResourceOptions,
    ) -> None:
        super().__init__("flyte-fleet:index:FlyteRelease", name, None, opts)
        flyte = plan.declaration.spec.flyte
        chart, repository = _chart(plan.declaration)
        values = release_values(plan, unsure_values)
        recorded = state.outputs(RELEASE, name)
        watched = WatchedRelease(flyte.release, flyte.namespace, "Flyte", ("flyte",))
        args = helm.ReleaseArgs(
            name=flyte.release,
            namespace=flyte.namespace,
            chart=chart,
            version=f"v{plan.declaration.flyte_version}",
            repository_opts=helm.RepositoryOptsArgs(repo=repository) if repository else None,
            values=values,
            timeout=_TIMEOUT_SECONDS,
            max_history=_REVISIONS_KEPT,
            description=description(recorded, watched, plan.declaration),
        )
        # Uninstalling chart 2 deletes the record of every running task.
        own = pulumi.ResourceOptions(parent=self, retain_on_delete=True)
        # A refresh reads back the installed values, which may hold passwords from a manual `helm upgrade`.
        own.additional_secret_outputs = ["values"]
        if pulumi.runtime.is_dry_run() and not state.is_known:
            own.ignore_changes = ["description"]
        if flyte.adopt:
            own.import_ = f"{flyte.namespace}/{flyte.release}"
        if flyte.adopt and _is_adopted(state, recorded, flyte.namespace, flyte.release) is False:
            if _imports_and_updates():
                then = ". If the update fails after that, the installed values stay in the state as plain text."
            else:
                # This engine cannot import a resource that differs, so the next update makes the changes.
                own.ignore_changes = _AS_INSTALLED
                args.values = pulumi.Output.secret(values)
                then = " as it is installed. Run `pulumi up` once more to give it the fleet's values."
            shown = "With --diff, Pulumi prints the installed values, passwords included."
            pulumi.log.warn(f"This update takes over the release {own.import_}{then} {shown}", self)
        release = helm.Release(name, args, children.merge(own))
        # As an Output, the check is awaited before the program ends.
        pulumi.Output.all(check_status(release.status, watched, plan.declaration))
        self.register_outputs({})


def chart_faults(declaration: Declaration) -> Iterator[Finding]:
    chart = declaration.spec.flyte.chart
    if "://" not in chart and not Path(provider_path(declaration.root, chart)).exists():
        fix = "Give a path from the folder of Pulumi.yaml, a repository's https:// address or an oci:// reference."
        yield fault(declaration.source.where("flyte", "chart"), f"there is no chart at {chart}", fix)


def _chart(declaration: Declaration) -> tuple[str, str | None]:
    """Return the chart's name or address, and its repository if it needs one."""
    chart = declaration.spec.flyte.chart
    if "://" not in chart:
        return provider_path(declaration.root, chart), None
    return (chart, None) if chart.startswith("oci://") or chart.endswith(".tgz") else (_CHART, chart)


def _imports_and_updates() -> bool:
    """Return whether the engine can import a resource and change it in one update."""
    # An engine that is too old for that also fails when it is asked for its version.
    with suppress(Exception):
        pulumi.require_pulumi_version(">=3.200.0")
        return True
    return False


def _is_adopted(state: StackState, recorded: Json | None, namespace: str, release: str) -> bool | None:
    """Return whether this stack manages the release already, or None where the engine does not say."""
    if state.exports is None:
        return None
    # A preview can read the state only if the stack has an output, so a program without any gets one.
    if not state.exports.keys() - {_FALLBACK_OUTPUT}:
        pulumi.export(_FALLBACK_OUTPUT, f"{namespace}/{release}")
    if state.exports and not state.is_known:
        return None
    return (dig(recorded, "namespace"), dig(recorded, "name")) == (namespace, release)
