"""Checks that Flyte's server and the tasks have a cloud identity, or an access key, that can open the bucket."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from flyte_fleet.clouds.identity import WorkloadIdentity
from flyte_fleet.documents.document import Json, dig, nested
from flyte_fleet.documents.secrets import MASK
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.chart import STORAGE, Chart
from flyte_fleet.flyte.options import K8S
from flyte_fleet.flyte.tpl import is_unknown
from flyte_fleet.flyte.values import INLINE_K8S, merge_values
from flyte_fleet.proof.needs.accounts import (
    account_templates,
    identity_advice,
    is_created,
    is_server_account,
    task_account,
)
from flyte_fleet.proof.needs.providers import StorageProvider
from flyte_fleet.proof.needs.release import SERVER_ANNOTATIONS, Release, with_values

_OTHER_WAYS = "If the cloud grants access in another way, accept this warning"
_SERVER_LABELS = (("deployment", "podLabels"), ("commonLabels",))


def check_access(release: Release, provider: StorageProvider) -> Iterator[Finding]:
    """Yield a finding if the server or the tasks have no credentials for the bucket."""
    own = release.cloud_identity.storage_provider
    if _uses_key(release.chart, provider):
        yield from _check_server_key(release, provider)
        yield from _check_task_key(release, provider)
    elif provider.name != own and _missing_server_values(release, provider):
        cluster = release.declaration.platform.title
        message = f"the storage provider is {provider.name}, and nothing gives Flyte on {cluster} credentials for it"
        fix = f"Set {'.'.join(STORAGE)}.provider to {own}, or give Flyte an access key for {provider.name}."
        yield finding("no-server-identity", message, fix, release.where(*STORAGE, "provider"))
    else:
        yield from _check_server_identity(release, provider)
        yield from _check_task_identity(release, provider)


def _uses_key(chart: Chart, provider: StorageProvider) -> bool:
    setting, wanted = provider.key_switch
    value = chart.value(*provider.path, setting)
    return bool(value) if wanted is None else value in (wanted, MASK)


def _check_server_key(release: Release, provider: StorageProvider) -> Iterator[Finding]:
    chart, (setting, wanted) = release.chart, provider.key_switch
    unset = [group[0] for group in provider.key_settings if not any(chart.value(*provider.path, key) for key in group)]
    if unset and chart.value(*provider.path, setting) != MASK:
        message = f"{setting} is {wanted}, and the values lack {listed(unset)}, so Helm will fail"
        fix = f"Set each under flyte.secret_values.{'.'.join(provider.path)} with `pulumi config set --secret --path`."
        yield finding("no-server-identity", message, fix, release.where(*provider.path, setting))


def _check_task_key(release: Release, provider: StorageProvider) -> Iterator[Finding]:
    endpoint = provider.endpoint_variable if release.chart.value(*provider.path, "endpoint") else None
    # The SDKs also read the variable without its prefix.
    missing = [endpoint] if endpoint and not release.task_may_have_variable(endpoint.removeprefix("FLYTE_")) else []
    has_identity = not endpoint and _task_has_annotation(release, provider.identity)
    if not (has_identity or release.task_may_have_variable(*provider.credential_variables)):
        missing += provider.key_variables
    if missing:
        message = f"Flyte does not pass its storage key on to tasks, and the values do not give them {listed(missing)}"
        advice = "Unless the task images set these, put them in a Secret in each namespace that runs tasks, and add:"
        fix = with_values(advice, nested((*INLINE_K8S, "default-env-from-secrets"), ["SECRET"]))
        yield finding("task-credentials-unseen", message, fix, release.where(*provider.path))


def _check_server_identity(release: Release, provider: StorageProvider) -> Iterator[Finding]:
    chart, identity = release.chart, provider.identity
    unquoted = [
        (*home, key) for home in _SERVER_LABELS for key in identity.pod_labels if chart.value(*home, key) is True
    ]
    for path in unquoted:
        message = f"the label {path[-1]} is the YAML boolean true, and Kubernetes takes only text as a label's value"
        yield finding("no-server-identity", message, 'Put it in quotes: "true"', release.where(*path))
    if missing := _missing_server_values(release, provider):
        message = f"Flyte's server has no cloud identity to open its bucket with: it lacks {_keys_of(missing)}"
        fix = with_values(f"{_OTHER_WAYS}. Otherwise add this to your values:", missing)
        yield finding("no-server-identity", message, fix, release.where(*SERVER_ANNOTATIONS[0]))
    if not chart.makes_server_account and chart.value(*SERVER_ANNOTATIONS[0], identity.annotation):
        message = (
            "serviceAccount.create is false, so the chart creates no service account, "
            f"and the annotation {identity.annotation} is applied to nothing"
        )
        fix = (
            f"Remove `create: false`. Or annotate the service account {chart.namespace}/{chart.server_account} "
            "yourself, and remove the annotation from the values."
        )
        yield finding("no-server-identity", message, fix, release.where("serviceAccount", "create"))
    for path in ((*home, identity.annotation) for home in SERVER_ANNOTATIONS):
        if (value := chart.value(*path)) and not is_unknown(value) and not identity.is_well_formed(str(value)):
            message = f"{identity.annotation} is not {identity.noun}, so Flyte's server gets no cloud identity"
            fix = f"Write it in the form {identity.example}"
            yield finding("server-identity-malformed", message, fix, release.where(*path))


def _missing_server_values(release: Release, provider: StorageProvider) -> Json:
    """Return the values that the server still needs in order to get an identity."""
    chart, identity = release.chart, provider.identity
    if release.server_may_have_variable(*provider.credential_variables):
        return {}
    missing = []
    if not _server_has_annotation(chart, identity):
        missing.append(nested((*SERVER_ANNOTATIONS[0], identity.annotation), identity.example))
    for key, value in identity.pod_labels.items():
        written = next(filter(None, (chart.value(*home, key) for home in _SERVER_LABELS)), None)
        # A `true` without quotes has its own warning.
        if written is not True and not _may_equal(written, value):
            missing.append(nested((*_SERVER_LABELS[0], key), value))
    return merge_values(*missing)


def _server_has_annotation(chart: Chart, identity: WorkloadIdentity) -> bool:
    """Return whether the server's account is annotated. One that the chart does not create is assumed to be."""
    return not chart.makes_server_account or any(chart.value(*home, identity.annotation) for home in SERVER_ANNOTATIONS)


def _task_has_annotation(release: Release, identity: WorkloadIdentity) -> bool:
    name = task_account(release)
    # An account that nothing in the stack creates has its own warning.
    if release.flyte.task_identity is not None or name is None or not is_created(release, name):
        return True
    if is_server_account(release, name):
        return _server_has_annotation(release.chart, identity)
    templates = account_templates(release.chart, name)
    return any(dig(template, "metadata", "annotations", identity.annotation) for template in templates)


def _check_task_identity(release: Release, provider: StorageProvider) -> Iterator[Finding]:
    identity, where = provider.identity, release.declaration.source.where("flyte")
    if release.task_may_have_variable(*provider.credential_variables):
        return
    if not _task_has_annotation(release, identity):
        message = (
            f"tasks have no cloud identity to open the bucket with: their service account, {task_account(release)}, "
            f"lacks the annotation {identity.annotation}"
        )
        yield finding("no-task-identity", message, f"{identity_advice(release)}. {_OTHER_WAYS}.", where)
    elif missing := _missing_task_labels(release.chart, identity.pod_labels):
        labels = listed([f'{key}: "{value}"' for key, value in missing.items()])
        message = f"tasks get their cloud identity only with the label {labels}, and its value must be in quotes"
        entries = [{key: value} for key, value in missing.items()]
        fix = with_values("Write this in your values:", nested((*INLINE_K8S, "default-labels"), entries))
        yield finding("no-task-identity", message, fix, where)


def _missing_task_labels(chart: Chart, wanted: Mapping[str, str]) -> dict[str, str]:
    if chart.setting(*K8S, "default-labels") == MASK:
        return {}
    labels = chart.task_map("default-labels")
    return {key: value for key, value in wanted.items() if not _may_equal(labels.get(key), value)}


def _may_equal(written: Any, value: str) -> bool:
    return written in (value, MASK) or "{{" in str(written)


def _keys_of(values: Json) -> str:
    return listed([key for section in values.values() for block in section.values() for key in block])
