"""Whether the server and tasks have an identity, or a key, with which to open the bucket."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from flyte_fleet.clouds.identity import WorkloadIdentity
from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.documents.document import Json, dig, nested
from flyte_fleet.documents.secrets import MASK
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.chart import STORAGE, Chart
from flyte_fleet.flyte.options import K8S
from flyte_fleet.flyte.values import INLINE_K8S, merge_values
from flyte_fleet.proof.needs.accounts import (
    account_templates,
    identity_advice,
    is_made,
    is_servers_account,
    task_account,
)
from flyte_fleet.proof.needs.release import Release, with_values

_S3 = (*STORAGE, "providerConfig", "s3")
_BY_PROVIDER = {platform.identity.storage_provider: platform.identity for platform in PLATFORMS.values()}
# By provider, parts of the names of the variables from which its clients take credentials.
_CREDENTIALS = {
    "s3": ("AWS_ACCESS_KEY_ID", "AWS_ROLE_ARN", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONTAINER_CREDENTIALS"),
    "gcs": ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_SERVICE_ACCOUNT"),
    "azure": ("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_SAS", "AZURE_STORAGE_CONNECTION_STRING", "CLIENT_ID"),
}
# What both SDKs read where the server has a key.
_KEY_VARIABLES = {
    "s3": ("FLYTE_AWS_ACCESS_KEY_ID", "FLYTE_AWS_SECRET_ACCESS_KEY"),
    "azure": ("AZURE_STORAGE_ACCOUNT_KEY",),
}
_OTHER_WAYS = "If the cloud grants access in another way, accept this warning"


def check_access(release: Release) -> Iterator[Finding]:
    chart, platform = release.chart, release.declaration.platform
    provider, cloud = chart.storage_provider, _BY_PROVIDER[chart.storage_provider]
    if _uses_key(chart):
        yield from _check_keys(release)
    elif cloud is not platform.identity and _server_lacks(release, cloud):
        message = f"the storage provider is {provider}, and nothing gives Flyte on {platform.title} credentials for it"
        fix = f"Set {'.'.join(STORAGE)}.provider to {platform.identity.storage_provider}, or give it a key."
        yield finding("no-server-identity", message, fix, release.where(*STORAGE, "provider"))
    else:
        if lacking := _server_lacks(release, cloud):
            message = f"Flyte's server has no identity with which to open its bucket: it lacks {_keys_of(lacking)}"
            fix = with_values(f"{_OTHER_WAYS}. Otherwise add this to your values:", lacking)
            yield finding("no-server-identity", message, fix, release.where("serviceAccount", "annotations"))
        yield from _check_task_identity(release, cloud)


def _uses_key(chart: Chart) -> bool:
    if chart.storage_provider == "s3":
        return chart.value(*_S3, "authType") in ("accesskey", MASK)
    return bool(chart.value(*STORAGE, "providerConfig", chart.storage_provider, "key"))


def _check_keys(release: Release) -> Iterator[Finding]:
    chart, provider = release.chart, release.chart.storage_provider
    if provider == "s3" and chart.value(*_S3, "authType") != MASK:
        given = {
            "accessKey": chart.value(*_S3, "accessKey"),
            "secretKey": chart.value(*_S3, "secretKey") or chart.value(*_S3, "secretKeyPath"),
        }
        if unset := [key for key, value in given.items() if not value]:
            message = f"authType is accesskey, and the values lack {listed(unset)}, so Helm fails"
            fix = f"Set each under flyte.secret_values.{'.'.join(_S3)} with `pulumi config set --secret --path`."
            yield finding("no-server-identity", message, fix, release.where(*_S3, "authType"))
    has_endpoint = provider == "s3" and chart.value(*_S3, "endpoint")
    lacking = ["FLYTE_AWS_ENDPOINT"] if has_endpoint and not release.task_may_have_variable("AWS_ENDPOINT") else []
    has_identity = not has_endpoint and _task_has_annotation(release, _BY_PROVIDER[provider])
    if not (has_identity or release.task_may_have_variable(*_CREDENTIALS[provider])):
        lacking += _KEY_VARIABLES.get(provider, ())
    if lacking:
        message = f"Flyte does not pass its storage key on to tasks, and the values do not give them {listed(lacking)}"
        advice = "Unless their images have these, put them in a Secret in each namespace of tasks, and name it:"
        fix = with_values(advice, nested((*INLINE_K8S, "default-env-from-secrets"), ["SECRET"]))
        yield finding("task-credentials-unseen", message, fix, release.where(*STORAGE, "providerConfig", provider))


def _server_lacks(release: Release, cloud: WorkloadIdentity) -> Json:
    """Return the values that the server still needs in order to get an identity."""
    chart = release.chart
    if release.server_may_have_variable(*_CREDENTIALS[cloud.storage_provider]):
        return {}
    lacking = []
    if not _server_has_annotation(chart, cloud):
        lacking.append(nested(("serviceAccount", "annotations", cloud.annotation), cloud.example))
    for key, value in cloud.pod_labels.items():
        if not _is_label(chart.value("deployment", "podLabels", key) or chart.value("commonLabels", key), value):
            lacking.append(nested(("deployment", "podLabels", key), value))
    return merge_values(*lacking)


def _server_has_annotation(chart: Chart, cloud: WorkloadIdentity) -> bool:
    """An account that the chart does not make has annotations that the check cannot see."""
    homes = (("serviceAccount", "annotations"), ("commonAnnotations",))
    return not chart.makes_server_account or any(chart.value(*home, cloud.annotation) for home in homes)


def _task_has_annotation(release: Release, cloud: WorkloadIdentity) -> bool:
    name = task_account(release)
    # An account that nothing here makes has a warning of its own.
    if release.flyte.task_identity is not None or name is None or not is_made(release, name):
        return True
    if is_servers_account(release, name):
        return _server_has_annotation(release.chart, cloud)
    return any(
        dig(made, "metadata", "annotations", cloud.annotation) for made in account_templates(release.chart, name)
    )


def _check_task_identity(release: Release, cloud: WorkloadIdentity) -> Iterator[Finding]:
    chart, where = release.chart, release.declaration.source.where("flyte")
    if release.task_may_have_variable(*_CREDENTIALS[cloud.storage_provider]):
        return
    labels, are_hidden = chart.task_map("default-labels"), chart.setting(*K8S, "default-labels") == MASK
    if not _task_has_annotation(release, cloud):
        message = (
            f"tasks have no identity with which to open the bucket: their service account, {task_account(release)}, "
            f"lacks the annotation {cloud.annotation}"
        )
        yield finding("no-task-identity", message, f"{identity_advice(release)}. {_OTHER_WAYS}.", where)
    elif lacking := [
        {key: value} for key, value in cloud.pod_labels.items() if not (are_hidden or _is_label(labels.get(key), value))
    ]:
        message = f"tasks get their identity only with the label {listed([key for one in lacking for key in one])}"
        fix = with_values("Add this to your values:", nested((*INLINE_K8S, "default-labels"), lacking))
        yield finding("no-task-identity", message, fix, where)


def _is_label(written: Any, value: str) -> bool:
    return written in (value, MASK) or "{{" in str(written)


def _keys_of(values: Json) -> str:
    return listed([key for section in values.values() for block in section.values() for key in block])
