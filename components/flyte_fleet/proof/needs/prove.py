"""Runs the checks of a task's needs that the stack's files are enough to answer."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.findings import Finding
from flyte_fleet.proof.needs.access import check_access
from flyte_fleet.proof.needs.accounts import check_account
from flyte_fleet.proof.needs.buckets import (
    check_bucket_names,
    check_data_bucket,
    check_region,
    has_bucket,
    intended_provider,
)
from flyte_fleet.proof.needs.database import check_database
from flyte_fleet.proof.needs.objects import check_chart_version, check_mounts, check_node_identities, check_rules
from flyte_fleet.proof.needs.placeholders import check_placeholders
from flyte_fleet.proof.needs.release import Release
from flyte_fleet.proof.needs.units import check_units
from flyte_fleet.proof.needs.variables import check_server_address, check_storage_variables


def prove_needs(release: Release) -> Iterator[Finding]:
    """Yield a finding for each thing besides a node that tasks need and the stack lacks."""
    yield from check_chart_version(release.declaration)
    yield from check_node_identities(release.declaration)
    yield from check_mounts(release.declaration)
    yield from check_rules(release)
    yield from check_placeholders(release)
    for workload in release.declaration.workloads:
        yield from check_units(workload.task, workload.where)
    if release.has_unseen_config:
        return
    provider = intended_provider(release)
    if release.is_installed_by_fleet:
        yield from check_database(release)
        yield from check_account(release)
        if provider:
            yield from check_bucket_names(release, provider)
            yield from check_region(release, provider)
            yield from check_access(release, provider)
    # A user who runs Helm may give it more values, but those that the stack does give must agree with each other.
    if provider and (release.is_installed_by_fleet or has_bucket(release.chart)):
        yield from check_data_bucket(release, provider)
        yield from check_storage_variables(release, provider)
    yield from check_server_address(release)
