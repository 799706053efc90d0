"""Whether the service account that a task's pod names will exist."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.documents.secrets import MASK
from flyte_fleet.findings import Finding
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.chart import RESOURCE_TEMPLATES, Chart
from flyte_fleet.flyte.tpl import is_unknown
from flyte_fleet.flyte.values import INLINE
from flyte_fleet.proof.needs.release import Release

_OTHER_TEMPLATES = ("externalConfigMap", "inlineConfigMap")


def task_account(release: Release) -> str | None:
    """Return the name of the account that tasks run as, or None if the check cannot tell what that account is."""
    chart = release.chart
    name = dig(release.flyte.pod_template, "serviceAccountName") or chart.setting(*chart.task_account_key) or "default"
    return None if is_unknown(name) or _has_unseen_templates(chart) else str(name)


def _has_unseen_templates(chart: Chart) -> bool:
    is_hidden = chart.value(*RESOURCE_TEMPLATES) == MASK or None in chart.resource_templates.values()
    return is_hidden or any(chart.value(RESOURCE_TEMPLATES[0], key) for key in _OTHER_TEMPLATES)


def account_templates(chart: Chart, name: str) -> list[Json]:
    """Return Flyte 1's templates for the service account of this name."""
    accounts = (made for made in chart.resource_templates.values() if made and made.get("kind") == "ServiceAccount")
    return [account for account in accounts if dig(account, "metadata", "name") == name]


def is_servers_account(release: Release, name: str) -> bool:
    chart = release.chart
    shares_namespace = chart.version.major > 1 or chart.setting("namespace_mapping", "template") == chart.namespace
    return shares_namespace and name == chart.server_account


def is_made(release: Release, name: str) -> bool:
    """Whether Kubernetes, the fleet, the chart or Flyte's server makes this account."""
    if name == "default" or release.flyte.task_identity is not None:
        return True
    return is_servers_account(release, name) or bool(account_templates(release.chart, name))


def identity_advice(release: Release) -> str:
    cloud = release.declaration.platform.identity
    return f"Set flyte.task_identity to {cloud.noun}, and the fleet makes and annotates the account"


def check_account(release: Release) -> Iterator[Finding]:
    chart, name = release.chart, task_account(release)
    if name is None:
        return
    if not is_made(release, name):
        message = f"tasks run as the service account {name}, which nothing here makes, so their pods are refused"
        fix = f"{identity_advice(release)}. If you make it yourself, accept this warning."
        in_template = dig(release.flyte.pod_template, "serviceAccountName")
        where = release.declaration.source.where("flyte", "pod_template", "serviceAccountName")
        where = where if in_template else release.where(*INLINE, *chart.task_account_key)
        yield finding("task-account-missing", message, fix, where)
