"""A check for the placeholders in this package's own fixes, such as HOST, that were pasted and never filled in."""

from __future__ import annotations

import re
from collections.abc import Iterator

from flyte_fleet.documents.document import dig
from flyte_fleet.findings import Finding, Where
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.chart import RESOURCE_TEMPLATES, STORAGE
from flyte_fleet.flyte.values import INLINE_K8S
from flyte_fleet.proof.needs.buckets import BUCKET_KEYS, STORAGE_PREFIX
from flyte_fleet.proof.needs.providers import PROVIDERS
from flyte_fleet.proof.needs.release import SERVER_ANNOTATIONS, Release

_PLACEHOLDER = re.compile(r"(?<![\w-])(HOST|USER|BUCKET|PROJECT|ACCOUNT|NAME|SECRET|0{8}(-0{4}){3}-0{12})(?![\w-])")


def check_placeholders(release: Release) -> Iterator[Finding]:
    """Yield a warning for each host, bucket or identity that still holds a placeholder."""
    for value, key, where in _candidates(release):
        if isinstance(value, str | list) and (found := _PLACEHOLDER.search(str(value))):
            message = f"{key} still holds the placeholder {found[0]}"
            yield finding("placeholder-value", message, "Replace it with your own value.", where)


def _candidates(release: Release) -> Iterator[tuple[object, str, Where]]:
    """Yield the value, name and place of each key for which some fix shows a placeholder."""
    chart, spec, source = release.chart, release.declaration.spec, release.declaration.source
    annotation = release.cloud_identity.annotation
    yield release.flyte.task_identity, "task_identity", source.where("flyte", "task_identity")
    yield spec.cluster.node_identity, "node_identity", source.where("cluster", "node_identity")
    for name in sorted(spec.pools):
        yield spec.pools[name].node_identity, "node_identity", source.where("pools", name, "node_identity")
    for path in (
        *((*chart.database_key, key) for key in ("host", "username")),
        *((*STORAGE, key) for key in BUCKET_KEYS),
        *((*provider.path, key) for provider in PROVIDERS.values() for key in provider.placeholders),
        STORAGE_PREFIX,
        *((*home, annotation) for home in SERVER_ANNOTATIONS),
        (*INLINE_K8S, "default-env-from-secrets"),
    ):
        yield chart.value(*path), path[-1], release.where(*path)
    # With task_identity, the annotation in the templates is a copy of it.
    for file, template in chart.resource_templates.items() if release.flyte.task_identity is None else ():
        yield dig(template, "metadata", "annotations", annotation), annotation, release.where(*RESOURCE_TEMPLATES, file)
