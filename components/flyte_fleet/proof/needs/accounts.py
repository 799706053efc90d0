"""A check that the service account of the tasks' pods will exist."""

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


def is_server_account(release: Release, name: str) -> bool:
    """Return whether tasks that name this account share it with Flyte's server."""
    chart = release.chart
    shares_namespace = chart.version.major > 1 or chart.setting("namespace_mapping", "template") == chart.namespace
    return shares_namespace and name == chart.server_account


def is_created(release: Release, name: str) -> bool:
    """Return whether Kubernetes, the fleet, the chart or Flyte's server creates this account."""
    if name == "default" or release.flyte.task_identity is not None:
        return True
    return is_server_account(release, name) or bool(account_templates(release.chart, name))


def identity_advice(release: Release) -> str:
    """Return the advice to set `flyte.task_identity`."""
    return f"Set flyte.task_identity to {release.cloud_identity.noun}, and the fleet creates and annotates the account"


def check_account(release: Release) -> Iterator[Finding]:
    """Yield a warning if tasks run as a service account that nothing creates."""
    chart, name = release.chart, task_account(release)
    if name is None:
        return
    if not is_created(release, name):
        message = f"tasks run as the service account {name}, and nothing in the stack creates it, so no pod starts"
        fix = f"{identity_advice(release)}. If you create it yourself, accept this warning."
        in_template = dig(release.flyte.pod_template, "serviceAccountName")
        where = release.declaration.source.where("flyte", "pod_template", "serviceAccountName")
        where = where if in_template else release.where(*INLINE, *chart.task_account_key)
        yield finding("task-account-missing", message, fix, where)
