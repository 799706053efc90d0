"""What a cloud does with a change that the fleet cannot prevent, and what the user can do about it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flyte_fleet.commands.diff.differences import surely_differs
from flyte_fleet.commands.diff.pools import PoolChange
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.plan.cloud_identity import first_nodes
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.plan.pools import zone_count


def cloud_findings(pools: Sequence[PoolChange], old: Side | None, new: Side) -> Iterator[Finding]:
    platform, source = new.plan.declaration.platform, new.plan.declaration.source
    created = {pool.name for pool in new.plan.created_pools}
    for change in pools:
        if change.old and change.new and change.name in created:
            for finding_id, message, fix, key in _of_edited_pool(change, change.old, change.new, new):
                yield finding(finding_id, message, fix, source.where("pools", change.name, key), change.name)
    yield from _reservations(pools, new)
    # Only a note, since the stack cannot show that the user suspends it.
    made = (change.new for change in pools if change.new and change.action == "added")
    if platform.zone_rebalancing_fix and (spread := [pool.name for pool in made if zone_count(pool) > 1]):
        message = (
            f"{platform.title} ends busy nodes, with their tasks, to balance a pool that is in several zones. "
            f"This change makes such a pool: {listed(spread)}"
        )
        yield finding("zone-rebalancing", message, platform.zone_rebalancing_fix, source.where("pools", spread[0]))
    is_first_deployment = new.spec.deploy != "none" and (old is None or old.spec.deploy == "none")
    if platform.auto_provisioning_fix and created and is_first_deployment:
        message = (
            f"if the cluster has node auto-provisioning, {platform.title} makes pools of its own for tasks that wait, "
            "beyond any pool's max and with any GPU model"
        )
        yield finding("auto-provisioning", message, platform.auto_provisioning_fix, source.where("cluster"))


def _of_edited_pool(
    change: PoolChange, was: PlannedPool, now: PlannedPool, new: Side
) -> Iterator[tuple[str, str, str, str]]:
    """Yield the id, the message, the fix and the pool's key of each finding."""
    platform = new.plan.declaration.platform
    if zones := change.zones_kept:
        message = f"the pool {now.name} stays in {listed(zones)}: without `zones`, {platform.title} keeps those it has"
        yield "zones-kept", message, "List every zone that it should be in.", "zones"
    if platform.zone_rebalancing_fix and zone_count(now) > 1 and zone_count(was) == 1:
        message = (
            f"the pool {now.name} goes from one zone to {zone_count(now)}, and {platform.title} ends busy nodes, with "
            "their tasks, to balance them"
        )
        yield "pool-spans-zones", message, platform.zone_rebalancing_fix, "zones" if now.hardware.zones else "subnets"
    is_scaled_from_zero = now.name in new.plan.installation.nodes_at_zero and now.traits.starts_empty
    if platform.node_cache_fix and is_scaled_from_zero and change.action == "updated":
        if was.traits.closed != now.traits.closed:
            key = "draining" if was.spec.draining != now.spec.draining else "max"
            effect = "it may start a node that no task can use" if now.traits.closed else "it never starts a node again"
        elif any(taint.repels and taint not in now.taints for taint in was.taints):
            key, effect = "taints", "it starts no node for a task that does not tolerate the old taints"
        elif now.labels.items() - was.labels.items():
            key, effect = "labels", "it starts no node for a task that selects a new label"
        else:
            return
        message = (
            f"Cluster Autoscaler remembers the last node of {now.name}. If the pool is empty at the update, {effect}"
        )
        yield "autoscaler-remembers-nodes", message, platform.node_cache_fix, key


def _reservations(pools: Sequence[PoolChange], new: Side) -> Iterator[Finding]:
    """Warn where a new pool needs a reservation's machines while a pool that the change deletes still has them."""
    leaving = [change.old for change in pools if change.old and change.deletes_nodes and change.old.spec.reservation]
    for pool in (change.new for change in pools if change.new and change.action in ("added", "replaced")):
        holders = [old.name for old in leaving if not surely_differs(old.spec.reservation, pool.spec.reservation)]
        if holders and (nodes := first_nodes(new.plan.declaration, pool)):
            message = (
                f"the new pool {pool.name} starts with {nodes} of its reservation's machines before the old "
                f"{listed(holders)} gives any back. If the reservation is full, the update fails"
            )
            fix = "Set `min: 0` in this change, and raise it in the next."
            where = new.plan.declaration.source.where("pools", pool.name, "reservation")
            yield finding("reservation-in-use", message, fix, where, pool.name)
