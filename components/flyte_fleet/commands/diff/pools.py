"""What a change does to each pool, and which keys cause it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from flyte_fleet.commands.diff.edits import Edit, edits_between
from flyte_fleet.commands.diff.foundation import replacing_edits
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.findings import listed
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.plan.provisioners import provisioner_for

Action = Literal["added", "removed", "replaced", "updated"]

# The fix for a change that evicts tasks, if the pool is draining already.
AWAIT_LAST_TASK = "Make sure that its last task has ended."


@dataclass(frozen=True)
class PoolChange:
    name: str
    # None if the stack file changes in a way that needs no call to the cloud.
    action: Action | None
    old: PlannedPool | None
    new: PlannedPool | None
    # For a replacement, only the edits that force it.
    edits: tuple[Edit, ...] = ()
    # False for a pool that is only a PodTemplate, and has no nodes of its own.
    has_nodes: bool = True

    @property
    def deletes_nodes(self) -> bool:
        return self.has_nodes and self.action in ("removed", "replaced")

    @property
    def evicts_tasks(self) -> bool:
        """Return whether the pool's nodes are deleted without waiting for their tasks."""
        return self.deletes_nodes and not (self.old and self.old.uses_karpenter)

    @property
    def rolls_nodes(self) -> bool:
        """Return whether a new `node_version` makes the cloud replace each node in turn."""
        if not (self.action == "updated" and self.old and self.new):
            return False
        return (self.new.hardware.node_minor or 0) > (self.old.hardware.node_minor or 0)

    @property
    def was_draining(self) -> bool:
        return bool(self.old and self.old.traits.closed)

    @property
    def starts_draining(self) -> bool:
        return bool(self.old and self.new and self.new.traits.closed and not self.old.traits.closed)

    @property
    def zones_kept(self) -> tuple[str, ...]:
        """Return the zones that a pool stays in although the stack no longer names any."""
        is_edited = self.action in ("updated", None) and self.old and self.new and not self.new.traits.read_only
        return self.old.hardware.zones if is_edited and self.old and self.new and not self.new.hardware.zones else ()

    @property
    def zones_lost(self) -> list[str]:
        """Return the zones that an in-place edit removes, whose nodes the cloud deletes."""
        if not (self.action == "updated" and self.has_nodes and self.old and self.new and self.new.hardware.zones):
            return []
        if not self.old.traits.edits_reach_nodes:
            return []
        if not self.old.hardware.zones:
            return [f"any zone but {listed(self.new.hardware.zones, last='or')}"]
        return sorted({*self.old.hardware.zones} - {*self.new.hardware.zones})


def pool_changes(old: Side | None, new: Side | None) -> list[PoolChange]:
    before, after = _declared(old), _declared(new)
    owned_before, owned_after = _owned(old, new), _owned(new, old)
    changes = []
    for name in sorted({*before, *after}):
        was, now = before.get(name), after.get(name)
        edits = edits_between(dict(was.spec), dict(now.spec)) if was and now else ()
        action: Action | None = None
        if old and new and was and now and name in owned_before and name in owned_after:
            edits = edits or edits_between({"zones": was.hardware.zones}, {"zones": now.hardware.zones})
            action, edits = _effect(old, new, was, now) or (None, edits)
        elif name in owned_before or name in owned_after:
            action = "removed" if name in owned_before else "added"
        if action or edits or not (was and now):
            has_nodes = (before if name in owned_before or not now else after)[name].traits.has_own_nodes
            changes.append(PoolChange(name, action, was, now, edits, has_nodes))
    return changes


def cluster_fields(side: Side) -> dict[str, object]:
    """Return the values that identify the cluster, by stack-file key."""
    cluster, platform = side.spec.cluster, side.plan.declaration.platform
    configured = side.config.get(platform.scope_config_key) if platform.scope_config_key else None
    scope = getattr(cluster, platform.scope_key) or configured
    return {"cluster.kind": cluster.kind, "cluster.name": cluster.name, f"cluster.{platform.scope_key}": scope}


def cluster_edits(old: Side, new: Side) -> tuple[Edit, ...]:
    """Return the edits that point the stack at another cluster. Setting or unsetting a key is not one."""
    foundations = old.plan.declaration.foundation, new.plan.declaration.foundation
    if all(foundations):
        return replacing_edits(old, new, "cluster")
    if any(foundations):
        return (Edit("foundation", *("present" if settings else "absent" for settings in foundations)),)
    edits = edits_between(cluster_fields(old), cluster_fields(new))
    return tuple(edit for edit in edits if edit.old is not None and edit.new is not None)


def most_gpus(side: Side | None, other: Side | None) -> dict[str, int | None]:
    """Return the whole cards of each model with every pool at its `max`, or None if a pool has no `max`."""
    owned, totals = _owned(side, other), dict[str, int | None]()
    for pool in _declared(side).values():
        if pool.hardware.card and (pool.name in owned or pool.traits.read_only):
            model = pool.hardware.card.accelerator
            so_far, nodes = totals.get(model, 0), pool.spec.max
            totals[model] = None if so_far is None or nodes is None else so_far + nodes * pool.hardware.gpus
    return totals


def _declared(side: Side | None) -> dict[str, PlannedPool]:
    return {pool.name: pool for pool in side.plan.pools} if side else {}


def _owned(side: Side | None, other: Side | None) -> set[str]:
    """Return the pools that this side deploys. If neither side deploys, both are compared as if they did."""
    if side is None or (side.spec.deploy == "none" and other and other.spec.deploy != "none"):
        return set()
    return {pool.name for pool in side.plan.pools if not pool.traits.read_only}


def _effect(old: Side, new: Side, was: PlannedPool, now: PlannedPool) -> tuple[Action, tuple[Edit, ...]] | None:
    """Return what an update does to a pool that both sides own, with the edits that cause it, or None if nothing."""
    before, after = old.plan.declaration, new.plan.declaration
    previous, provisioner = provisioner_for(was.spec, before.platform), provisioner_for(now.spec, after.platform)
    moves = cluster_edits(old, new)
    if before.platform is not after.platform:
        return "replaced", moves
    if previous is not provisioner:
        return "replaced", (*moves, Edit("provisioner", previous.name, provisioner.name))
    own = edits_between(provisioner.replacing_fields(was, before), provisioner.replacing_fields(now, after))
    # What a foundation supplies changes only with its cluster, which `moves` has.
    supplied = {key for side in (before, after) if side.foundation for key in side.platform.foundation.supplied_keys}
    if forcing := (*moves, *(edit for edit in own if not edit.key.startswith("cluster.") and edit.key not in supplied)):
        return "replaced", forcing
    old_fields, new_fields = provisioner.updating_fields(was, before), provisioner.updating_fields(now, after)
    # The provider keeps a pool's zones when it is given none.
    if "zones" not in new_fields:
        old_fields.pop("zones", None)
    if not edits_between(old_fields, new_fields):
        return None
    if not now.traits.has_own_nodes:
        return "updated", edits_between(dict(was.spec), dict(now.spec))
    # The cloud is given 1 for `max: 0`, and the reader should see what the stack file says.
    return "updated", edits_between(old_fields | {"max": was.spec.max}, new_fields | {"max": now.spec.max})
