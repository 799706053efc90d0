"""What becomes of each pool, and the keys that cause it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from flyte_fleet.commands.diff.differences import differs, holds_secret, surely_differs
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.findings import listed
from flyte_fleet.plan.cloud_identity import replacing_fields, updating_fields
from flyte_fleet.plan.planned import PlannedPool

Action = Literal["added", "removed", "replaced", "updated"]

# Their values may be passwords, or pages long.
_NOT_SHOWN = ("overrides", "shape")


@dataclass(frozen=True)
class Edit:
    key: str
    old: object
    new: object

    @property
    def is_sure(self) -> bool:
        return surely_differs(self.old, self.new)

    def __str__(self) -> str:
        if holds_secret([self.old, self.new]):
            return f"{self.key} (a secret)"
        if self.key in _NOT_SHOWN:
            return self.key
        if self.key in ("labels", "taints"):
            old, new = _items(self.old), _items(self.new)
            parts = (("gains", sorted(new - old)), ("loses", sorted(old - new)))
            return f"{self.key}: {', '.join(f'{verb} {listed(items)}' for verb, items in parts if items)}"
        return f"{self.key}: {_shown(self.old)} to {_shown(self.new)}"


@dataclass(frozen=True)
class PoolChange:
    name: str
    # None where only the declaration changes, and the cloud is asked for nothing.
    action: Action | None
    old: PlannedPool | None
    new: PlannedPool | None
    # For a replacement, only those that force it.
    edits: tuple[Edit, ...] = ()
    # False on Autopilot, where a pool is a PodTemplate.
    has_nodes: bool = True

    @property
    def deletes_nodes(self) -> bool:
        return self.has_nodes and self.action in ("removed", "replaced")

    @property
    def was_draining(self) -> bool:
        return bool(self.old and self.old.traits.closed)

    @property
    def starts_draining(self) -> bool:
        return bool(self.old and self.new and self.new.traits.closed and not self.old.traits.closed)

    @property
    def zones_kept(self) -> tuple[str, ...]:
        """The zones that a pool stays in although the stack no longer names any. GKE takes no list as no change."""
        is_edited = self.action in ("updated", None) and self.old and self.new and not self.new.traits.read_only
        return self.old.hardware.zones if is_edited and self.old and self.new and not self.new.hardware.zones else ()

    @property
    def zones_lost(self) -> list[str]:
        """GKE edits a pool's zones in place, and deletes the nodes of each one that goes."""
        if not (self.action == "updated" and self.has_nodes and self.old and self.new and self.new.hardware.zones):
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
        edits = _edits(dict(was.spec), dict(now.spec)) if was and now else ()
        action: Action | None = None
        if old and new and was and now and name in owned_before and name in owned_after:
            edits = edits or _edits({"zones": was.hardware.zones}, {"zones": now.hardware.zones})
            action, edits = _in_cloud(old, new, was, now) or (None, edits)
        elif name in owned_before or name in owned_after:
            action = "removed" if name in owned_before else "added"
        if action or edits or not (was and now):
            has_nodes = not _is_autopilot(old if name in owned_before else new)
            changes.append(PoolChange(name, action, was, now, edits, has_nodes))
    return changes


def cluster_fields(side: Side) -> dict[str, object]:
    """What says which cluster it is."""
    cluster = side.spec.cluster
    fields: dict[str, object] = {"cluster.kind": cluster.kind, "cluster.name": cluster.name}
    if cluster.kind == "aks":
        return fields | {"cluster.resource_group": cluster.resource_group}
    region = side.config.get("aws:region") if cluster.kind == "eks" else None
    return fields | {"cluster.location": cluster.location or region}


def cluster_edits(old: Side, new: Side) -> tuple[Edit, ...]:
    """A key that one side leaves unset does not make it another cluster."""
    edits = _edits(cluster_fields(old), cluster_fields(new))
    return tuple(edit for edit in edits if edit.old is not None and edit.new is not None)


def most_gpus(side: Side | None, other: Side | None) -> dict[str, int | None]:
    """Whole cards of each model, with every pool at its `max`. None where a pool has no `max`."""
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
    """Where neither side deploys, the pools are compared as if both did."""
    if side is None or (side.spec.deploy == "none" and other and other.spec.deploy != "none"):
        return set()
    return {pool.name for pool in side.plan.pools if not pool.traits.read_only}


def _is_autopilot(side: Side | None) -> bool:
    return side is not None and side.spec.cluster.kind == "gke-autopilot"


def _in_cloud(old: Side, new: Side, was: PlannedPool, now: PlannedPool) -> tuple[Action, tuple[Edit, ...]] | None:
    moves = cluster_edits(old, new)
    if old.spec.cluster.kind != new.spec.cluster.kind or (moves and _is_autopilot(new)):
        return "replaced", moves
    if _is_autopilot(new):
        return ("updated", _edits(dict(was.spec), dict(now.spec))) if was.selector != now.selector else None
    before, after = old.plan.declaration, new.plan.declaration
    own = _edits(replacing_fields(before, was), replacing_fields(after, now))
    if forcing := (*moves, *(edit for edit in own if not edit.key.startswith("cluster."))):
        return "replaced", forcing
    in_place = _edits(updating_fields(before, was), updating_fields(after, now))
    # The provider keeps a pool's zones when it is given none.
    in_place = tuple(edit for edit in in_place if edit.key != "zones" or edit.new)
    return ("updated", in_place) if in_place else None


def _edits(old: Mapping[str, object], new: Mapping[str, object]) -> tuple[Edit, ...]:
    def changed() -> Iterator[Edit]:
        for key in {**old, **new}:
            edit = Edit(key, old.get(key), new.get(key))
            is_set = key in ("taints", "zones")
            if _items(edit.old) != _items(edit.new) if is_set else differs(edit.old, edit.new):
                yield edit

    return tuple(changed())


def _items(value: object) -> set[str]:
    if isinstance(value, Mapping):
        return {f"{key}={item}" for key, item in value.items()}
    return set(map(str, value)) if isinstance(value, list | tuple) else set()


def _shown(value: object) -> str:
    if isinstance(value, list | tuple):
        return str(value[0]) if len(value) == 1 else f"[{', '.join(map(str, value))}]"
    return "unset" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
