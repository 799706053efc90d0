"""Validates a stack's config, and turns it into a Declaration."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.documents.document import Document
from flyte_fleet.documents.limits import MAX_POOLS
from flyte_fleet.findings import KeyPath, listed
from flyte_fleet.findings.ids import OF_A_CHANGE, SEVERITY_OF
from flyte_fleet.hardware.cards import find_card
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.placement.installation import Workload
from flyte_fleet.plan.provisioners import check_pool, read_hardware
from flyte_fleet.spec.cluster_rules import check_cluster
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.fields import Required, deferred_paths
from flyte_fleet.spec.foundation import Config, Supplies, check_not_null, read_foundation, with_supplied_keys
from flyte_fleet.spec.model import FleetSpec
from flyte_fleet.spec.pod_template import check_pod_template
from flyte_fleet.spec.source import provider_config
from flyte_fleet.spec.user_values import read_user_values
from flyte_fleet.spec.validation import ErrorList, check_required, did_you_mean, validate

_LONGEST_RELEASE = 53


def declare(
    source: Document, root: Path, supplied: Mapping[str, object] | None = None, config: Config | None = None
) -> Declaration:
    """Return the validated declaration. Raises FleetError with every error that was found.

    `supplied` has the Outputs of the stack's foundation, once a program has registered it. `config` reads the
    providers' keys, which otherwise come from the source's stack file.
    """
    faults = ErrorList(source)
    faults.add_duplicates()
    _check_deferred(faults)
    check_not_null(faults)
    spec = validate(FleetSpec, faults)
    check_required(spec, faults)
    _check_limits(spec, faults)
    platform = PLATFORMS[spec.cluster.kind] if spec.cluster.kind else None
    if platform:
        check_cluster(spec, platform, faults)
        _check_task_identity(spec, platform, faults)
    foundation = read_foundation(spec, platform, faults) if platform else None
    hardware: dict[str, Hardware] = {}
    for name, pool in sorted(spec.pools.items()):
        resolved = read_hardware(name, pool, spec.cluster, platform, faults) if platform else None
        check_pool(name, pool, resolved, spec.cluster, platform, faults)
        if resolved:
            hardware[name] = resolved
    knows_all_hardware = len(hardware) == len(spec.pools) and not faults.is_invalid("pools")
    default_accelerator = _default_accelerator(spec, hardware, faults) if knows_all_hardware else None
    _check_names_in_use(spec, faults)
    if spec.flyte.pod_template:
        check_pod_template(spec.flyte.pod_template, faults)
    user_values, masked_secrets = read_user_values(spec.flyte, root, faults)
    faults.raise_any()
    assert platform and spec.cluster.minor and spec.flyte.version  # noqa: PT018
    supplies = Supplies(foundation, platform, supplied or {}, config or provider_config(source).get)
    return Declaration(
        spec=with_supplied_keys(spec, platform, supplies) if foundation else spec,
        source=source,
        root=root,
        platform=platform,
        kubernetes_minor=spec.cluster.minor,
        flyte_version=spec.flyte.version,
        hardware=hardware,
        default_accelerator=default_accelerator,
        user_values=user_values,
        masked_secrets=masked_secrets,
        workloads=tuple(
            Workload(
                name,
                pods.task(),
                None if pods.expect is None else frozenset(pods.expect),
                source.where("workloads", name, *(("roles", role) if role else ())),
                role,
                pods.replicas or (1 if role else None),
            )
            for name, workload in sorted(spec.workloads.items())
            for role, pods in workload.by_role().items()
        ),
        foundation=foundation,
        supplies=supplies,
    )


def _check_deferred(faults: ErrorList) -> None:
    """Record each secret or Output at a key that must be plain."""
    for path in deferred_paths(faults.source.data):
        if not FleetSpec.may_be_secret(path):
            is_value = path[:2] == ("flyte", "values")
            fix = "Move it to the same place under flyte.secret_values." if is_value else "Write the plain value."
            faults.add(path, "this cannot be a secret or an Output, because the check reads it before any update", fix)
            faults.mark_invalid(path)


def _check_limits(spec: FleetSpec, faults: ErrorList) -> None:
    if len(spec.flyte.release) > _LONGEST_RELEASE:
        message = f"flyte.release is too long: {len(spec.flyte.release)} characters, and Helm allows {_LONGEST_RELEASE}"
        faults.add(("flyte", "release"), message, "Shorten it.")
    if not spec.pools and not faults.found and (required := FleetSpec.known_keys()["pools"].marker(Required)):
        faults.add(("pools",), "no pool is declared", f"{required.fix} In a stack file, the key is flyte-fleet:pools.")
    if len(spec.pools) > MAX_POOLS:
        message = f"there are {len(spec.pools):,} pools, and the limit is {MAX_POOLS:,}"
        faults.add(("pools",), message, "Merge pools, or split the fleet between clusters.")
        faults.raise_any()


def _check_task_identity(spec: FleetSpec, platform: Platform, faults: ErrorList) -> None:
    identity, cloud = spec.flyte.task_identity, platform.identity
    if isinstance(identity, str) and not cloud.is_well_formed(identity):
        # The value is not repeated: it may be a key that was pasted here by mistake.
        message = f"on {platform.title}, flyte.task_identity must be {cloud.noun}"
        faults.add(("flyte", "task_identity"), message, f"Write it in the form {cloud.example}")


def _default_accelerator(spec: FleetSpec, hardware: Mapping[str, Hardware], faults: ErrorList) -> str | None:
    """Return the GPU model for tasks that name none, or None if the fleet has no GPUs."""
    path, wanted = ("flyte", "default_accelerator"), spec.flyte.default_accelerator
    names = sorted({pool.accelerator for pool in hardware.values() if pool.accelerator})
    if wanted is None:
        models = {pool.card.accelerator for pool in hardware.values() if pool.card}
        if len(models) > 1:
            message = "flyte.default_accelerator is missing, and the fleet has more than one GPU model"
            faults.add(path, message, f"Set flyte.default_accelerator to {listed(names, last='or')}.")
        return next((name for name in names if name in models), names[0] if names else None)
    card = find_card(wanted)
    found = next((name for name in names if name.lower() == (card.accelerator if card else wanted).lower()), None)
    if found is None:
        fix = f"Choose {listed(names, last='or')}." if names else "Remove the key, or add a pool with GPUs."
        faults.add(path, f"no pool has the accelerator {wanted[:80]!r}", fix)
    return found


def _check_names_in_use(spec: FleetSpec, faults: ErrorList) -> None:
    """Check that the pools and findings that other keys name exist, and that no `existing` pool is listed twice."""

    def check_pool_name(path: KeyPath, name: str) -> None:
        if name not in spec.pools and not faults.is_invalid("pools", name):
            faults.add(path, f"no pool is named {name!r}", did_you_mean(name, spec.pools, "Name a declared pool."))

    for workload_name, workload in spec.workloads.items():
        for position, name in enumerate(workload.expect or ()):
            check_pool_name(("workloads", workload_name, "expect", position), name)
        for role_name, role in workload.roles.items():
            for position, name in enumerate(role.expect or ()):
                check_pool_name(("workloads", workload_name, "roles", role_name, "expect", position), name)
    for position, entry in enumerate(spec.accept):
        finding_id, _, name = entry.partition(":")
        if finding_id not in SEVERITY_OF:
            fix = did_you_mean(finding_id, SEVERITY_OF, "Copy the id from the square brackets in the warning.")
            faults.add(("accept", position), f"no finding has the id {finding_id!r}", fix)
        elif SEVERITY_OF[finding_id] == "error":
            message = f"{finding_id} is an error, and an error cannot be accepted"
            faults.add(("accept", position), message, "Remove it from accept, and apply the error's fix.")
        elif name and finding_id not in OF_A_CHANGE:
            check_pool_name(("accept", position), name)
    taken: dict[str, str] = {}
    for name, pool in sorted(spec.pools.items()):
        if pool.existing and taken.setdefault(pool.existing, name) != name:
            message = f"the pools {taken[pool.existing]} and {name} both have `existing: {pool.existing}`"
            faults.add(("pools", name, "existing"), message, "Keep one of the two.")
