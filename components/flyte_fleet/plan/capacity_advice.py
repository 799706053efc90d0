"""Warnings about fabrics, scarce capacity, local disks and the version of nodes, for the pools of any provisioner."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.clouds.allocatable import local_storage_gib
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.kube.names import ZONE_LABEL
from flyte_fleet.plan.claim_values import advise_on_claims
from flyte_fleet.plan.node_versions import nodes_behind
from flyte_fleet.plan.planned import Plan, PlannedPool
from flyte_fleet.spec.declaration import Declaration


def advise_on_capacity(plan: Plan) -> Iterator[Finding]:
    declaration = plan.declaration
    yield from advise_on_claims(plan)
    for pool in plan.pools:
        yield from _lifetime(pool, declaration)
        yield from _local_disks(pool, declaration)
        yield from _fabric_zones(pool, declaration)
        if (minor := pool.hardware.node_minor) and minor < declaration.kubernetes_minor:
            yield nodes_behind(pool, minor, declaration)


def _lifetime(pool: PlannedPool, declaration: Declaration) -> Iterator[Finding]:
    if lifetime := declaration.platform.capacity.lifetime(pool.hardware):
        message = (
            f"{declaration.platform.title} ends the nodes of the pool {pool.name} {lifetime.ends}. A task that is "
            "still running is interrupted, and Flyte starts it again from the beginning or from its last checkpoint"
        )
        fix = f"Have long tasks save checkpoints, and add nodes-end to `accept`. {lifetime.fix}".rstrip()
        yield finding("nodes-end", message, fix, declaration.source.where("pools", pool.name, lifetime.key), pool.name)


def _fabric_zones(pool: PlannedPool, declaration: Declaration) -> Iterator[Finding]:
    """Only an existing pool can have this fault, since the fleet refuses to create such a pool."""
    if pool.hardware.fabric and len(zones := pool.hardware.zones) > 1:
        message = f"the pool {pool.name} is in {listed(zones)}, and its {pool.traits.fabric} does not cross zones"
        fix = f"Give each job's pods a node selector for one zone, on {ZONE_LABEL}, or make a pool for each zone."
        where = declaration.source.where("pools", pool.name, "fabric")
        yield finding("fabric-spans-zones", message, fix, where, pool.name)


def _local_disks(pool: PlannedPool, declaration: Declaration) -> Iterator[Finding]:
    """Yield a warning if the pool's `disk_gb` asks for more room than tasks get on the local disks."""
    machine = min(pool.hardware.machines, key=local_storage_gib)
    if pool.hardware.local_ssd and (size := local_storage_gib(machine)) and size < (pool.spec.disk_gb or 0):
        message = (
            f"with local_ssd, images and tasks' files share the {size}Gi of local disk on {machine.name}. "
            f"They do not use the {pool.spec.disk_gb}Gi of disk_gb"
        )
        where = declaration.source.where("pools", pool.name, "disk_gb")
        yield finding("local-ssd-smaller", message, "Remove `disk_gb` or `local_ssd`.", where, pool.name)
