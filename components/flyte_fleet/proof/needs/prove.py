"""Choosing the checks of a task's needs that a stack's files can answer."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.findings import Finding
from flyte_fleet.proof.needs.access import check_access
from flyte_fleet.proof.needs.accounts import check_account
from flyte_fleet.proof.needs.buckets import check_data_bucket, check_placeholders, check_variables, has_bucket
from flyte_fleet.proof.needs.database import check_database
from flyte_fleet.proof.needs.objects import check_chart_version, check_mounts, check_node_identities, check_rules
from flyte_fleet.proof.needs.release import Release


def prove_needs(release: Release) -> Iterator[Finding]:
    yield from check_chart_version(release.declaration)
    yield from check_node_identities(release.declaration)
    yield from check_mounts(release.declaration)
    yield from check_rules(release)
    if release.has_unseen_config:
        return
    with_bucket = has_bucket(release.chart)
    if release.is_the_fleets:
        yield from check_database(release)
        yield from check_placeholders(release)
        yield from check_account(release)
        yield from check_access(release) if with_bucket else ()
    # These follow from values that the stack does give, whoever installs them.
    if with_bucket:
        yield from check_data_bucket(release)
        yield from check_variables(release)
