"""The part of a plan that a foundation creates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flyte_fleet import keys
from flyte_fleet.clouds.foundation import FlyteAccounts
from flyte_fleet.clouds.pricing import pricing_for
from flyte_fleet.documents.document import dig
from flyte_fleet.findings import Finding, fault, raise_faults
from flyte_fleet.findings.ids import finding
from flyte_fleet.placement.installation import Installation
from flyte_fleet.plan.overlay import holds_all_tasks
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.plan.projects import task_namespaces
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.validation import did_you_mean


def flyte_accounts(declaration: Declaration, installation: Installation) -> FlyteAccounts | None:
    """Return the accounts to which the foundation gives identities. Raises FleetError if the cloud cannot."""
    if declaration.foundation is None:
        return None
    flyte, chart = declaration.spec.flyte, installation.chart
    named = (chart.setting(*chart.task_account_key), dig(flyte.pod_template, "serviceAccountName"))
    accounts = FlyteAccounts(
        namespace=flyte.namespace,
        server=chart.server_account,
        tasks=tuple(dict.fromkeys(str(name) for name in named if name)),
        task_namespaces=tuple(task_namespaces(chart)),
        gains_namespaces=declaration.flyte_version.major == 1,
    )
    problems = declaration.platform.foundation.account_problems(accounts)
    raise_faults(fault(declaration.source.where(*path), message, fix) for path, message, fix in problems)
    return accounts


def advise_foundation(declaration: Declaration, pools: Sequence[PlannedPool]) -> Iterator[Finding]:
    settings, where = declaration.foundation, declaration.source.where
    if settings is None:
        return
    yield from _unknown_region(declaration)
    if not settings.api_access or any(allowed.prefixlen == 0 for allowed in settings.api_access):
        message = "any address on the internet may try to log in to the cluster's Kubernetes API"
        fix = "To limit that, list your office's and your CI's address ranges in foundation.api_access."
        yield finding("api-open-to-all", message, fix, where("foundation"))
    if settings.system and not holds_all_tasks(pools):
        message = (
            "tasks without a GPU may run on the system pool, which never grows. "
            "There they compete with Flyte's server, and its nodes may connect to the database"
        )
        fix = "Add a pool without GPUs that takes any task: one that is not spot, opt-in, draining or at `max: 0`."
        if any(pool.spec.existing for pool in pools):
            fix += f" Each `existing` pool also needs the label {keys.ROLE}: {keys.ROLE_TAINT.value}."
        yield finding("tasks-on-system-pool", message, fix, where("pools"))
    for path, advice in declaration.platform.foundation.advise(settings):
        yield finding(*advice, where(*path))


def _unknown_region(declaration: Declaration) -> Iterator[Finding]:
    """Yield a warning for a region that the price tables lack. It is no error, since clouds open new regions."""
    platform = declaration.platform
    pricing = pricing_for(platform, declaration.spec.cluster.location)
    if pricing.region and pricing.region not in pricing.regions:
        message = f"flyte-fleet knows no region {pricing.region} for {platform.title}"
        fix = did_you_mean(pricing.region, pricing.regions, "Check its spelling.")
        where = declaration.source.where("cluster", "location")
        yield finding("unknown-region", message, f"{fix} If the region is new, accept this warning.", where)
