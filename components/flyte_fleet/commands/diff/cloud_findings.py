"""Warnings about a cloud's side effects that the fleet cannot prevent, with what the user can do about them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flyte_fleet.commands.diff.differences import surely_differs
from flyte_fleet.commands.diff.pools import PoolChange
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.plan.pools import zone_count
from flyte_fleet.plan.provisioners import provisioner_for


def cloud_findings(pools: Sequence[PoolChange], old: Side | None, new: Side) -> Iterator[Finding]:
    declaration = new.plan.declaration
    platform, source = declaration.platform, declaration.source
    for change in pools:
        if change.new and change.new.is_node_group and (zones := change.zones_kept):
            message = (
                f"the pool {change.name} stays in {listed(zones)}: without `zones`, {platform.title} keeps those it has"
            )
            where = source.where("pools", change.name, "zones")
            yield finding("zones-kept", message, "List every zone that it should be in.", where, change.name)
        if change.old and change.new:
            provisioner = provisioner_for(change.new.spec, platform)
            yield from provisioner.advise_on_edit(change.old, change.new, change.action == "updated", declaration)
    for key in ("reservation", "capacity_block"):
        yield from _reservations(pools, new, key)
    # This is only a note, since the stack file cannot show whether the user has suspended zone rebalancing.
    made = (change.new for change in pools if change.new and change.new.is_node_group and change.action == "added")
    if platform.zone_rebalancing_fix and (spread := [pool.name for pool in made if zone_count(pool) > 1]):
        message = (
            f"{platform.title} ends busy nodes, with their tasks, to balance a pool that is in several zones. "
            f"This change makes such a pool: {listed(spread)}"
        )
        yield finding("zone-rebalancing", message, platform.zone_rebalancing_fix, source.where("pools", spread[0]))
    is_first_deployment = new.spec.deploy != "none" and (old is None or old.spec.deploy == "none")
    # A foundation's cluster has node auto-provisioning switched off.
    if not declaration.foundation and platform.auto_provisioning_fix and new.plan.created_pools and is_first_deployment:
        message = (
            f"if the cluster has node auto-provisioning, {platform.title} makes pools of its own for tasks that wait, "
            "beyond any pool's max and with any GPU model"
        )
        yield finding("auto-provisioning", message, platform.auto_provisioning_fix, source.where("cluster"))


def _reservations(pools: Sequence[PoolChange], new: Side, key: str) -> Iterator[Finding]:
    """Warn where a new pool needs a reservation's machines while a pool that the change deletes still has them."""
    leaving = [change.old for change in pools if change.old and change.deletes_nodes and getattr(change.old.spec, key)]
    for pool in (change.new for change in pools if change.new and change.action in ("added", "replaced")):
        wanted = getattr(pool.spec, key)
        holders = [old.name for old in leaving if wanted and not surely_differs(getattr(old.spec, key), wanted)]
        provisioner = provisioner_for(pool.spec, new.plan.declaration.platform)
        if holders and (nodes := provisioner.initial_nodes(pool, new.plan.declaration)):
            message = (
                f"the new pool {pool.name} starts with {nodes} of its reservation's machines before the old "
                f"{listed(holders)} gives any back. If the reservation is full, the update fails"
            )
            fix = "Set `min: 0` in this change, and raise it in the next."
            where = new.plan.declaration.source.where("pools", pool.name, key)
            yield finding("reservation-in-use", message, fix, where, pool.name)
