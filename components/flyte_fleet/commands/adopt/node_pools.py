"""Describe Karpenter's NodePools for `import`: by the nodes that they could start, and not only those that run now."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from flyte_fleet.clouds.conventions import Exclusion
from flyte_fleet.clouds.listing import CAPACITY_TYPE_LABEL, CONVENTIONS
from flyte_fleet.clouds.platform import Kind, Platform
from flyte_fleet.commands.adopt.hardware import Note
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.kube.names import ZONE_LABEL
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.resources import GPU, describe_amount
from flyte_fleet.live.classification import exclusions, is_spot
from flyte_fleet.live.karpenter import KarpenterPool, counted_by_limits, karpenter_pools, largest_machines

# A NodePool may allow hundreds of machine types. Beyond this many, the stack lists only the largest.
_MOST_MACHINES = 8
_DISK_GB_IF_UNKNOWN = 20


class NodePools:
    """The NodePools and node classes that were given with the nodes."""

    def __init__(self, objects: Sequence[Json], platform: Platform, minor: int, notes: list[Finding]) -> None:
        self._platform, self._minor, self._notes = platform, minor, notes
        self._conventions = CONVENTIONS[platform.kind]
        self._pools = karpenter_pools(objects, platform.kind)
        self._classes = {(one["kind"], one["metadata"]["name"]): one.get("spec") or {} for one in objects}

    def __bool__(self) -> bool:
        return bool(self._pools)

    @property
    def mode(self) -> str | None:
        """Return the value for `cluster.karpenter`, or None if the fleet could make no pool with this Karpenter."""
        is_open = any(pool.class_kind not in self._conventions.closed_karpenters for pool in self._pools)
        return self._platform.karpenter.mode if is_open and self._platform.karpenter else None

    def of(self, node: Node) -> KarpenterPool | None:
        return next((pool for pool in self._pools if pool.has(node)), None)

    def with_possible_nodes(self, nodes: Sequence[Node]) -> list[Node]:
        """Return the nodes, plus one for each NodePool and capacity type that has none now."""
        added: list[Node] = []
        for pool in self._pools:
            live = list(filter(pool.has, nodes))
            if model := live[0] if live else self._possible_node(pool):
                lacking = {name == "spot": name for name in reversed(pool.capacity_types)}
                for node in live:
                    lacking.pop(is_spot(node), None)
                added += (self._with_capacity(model, name) for name in lacking.values())
        return [*nodes, *added]

    def widened(self, keys: Json, pool: KarpenterPool, machine: Machine, note: Note) -> Json:
        """Return a pool's keys with the machine types, zones and limit that its NodePool has."""
        keys = {key: value for key, value in keys.items() if key != "zones"}
        allowed = self._machines(pool)
        alike = [one for one in allowed if (one.card, one.arch) == (machine.card, machine.arch)]
        # A `shape` says that the catalogue does not describe these nodes.
        if alike and "shape" not in keys:
            names = sorted(one.name for one in alike)
            if len(names) > _MOST_MACHINES:
                message = f"its NodePool allows {len(names)} machine types like it, and the stack lists the largest"
                names = sorted({machine.name, *(one.name for one in largest_machines(alike)[: _MOST_MACHINES - 1])})
                note(message, f"If your region or your quota lacks {listed(names, 3, 'or')}, correct `machine`.")
            keys["machine"] = names if len(names) > 1 else names[0]
        if others := sorted({_hardware_of(one) for one in allowed} - {_hardware_of(machine)}):
            message = (
                f"its NodePool also allows machines with {listed(others, 4, 'or')}. A pool in a stack has one GPU "
                f"model and one architecture, so it was imported with {_hardware_of(machine)}"
            )
            note(message, "Split the NodePool, so that a task gets only the machines that it is meant for.")
        zones = [
            zone for label in pool.named_values(ZONE_LABEL) if (zone := self._conventions.zone_in_stack(label, False))
        ]
        most = _most_nodes(pool, allowed, note)
        return keys | ({"zones": zones} if zones else {}) | ({"max": most} if most else {})

    def uses_local_ssd(self, pool: KarpenterPool) -> bool:
        return self._conventions.karpenter_uses_local_ssd(self._classes.get((pool.class_kind, pool.class_name), {}))

    def remarks(self) -> Iterator[Finding]:
        services = self._conventions.closed_karpenters
        for service in sorted({services[pool.class_kind] for pool in self._pools if pool.class_kind in services}):
            message = f"the fleet cannot create pools with {service}, so its NodePools stay `existing`"
            fix = (
                f"{service} ends nodes that have running tasks. To delay that, add "
                '`karpenter.sh/do-not-disrupt: "true"` to plugins.k8s.default-annotations in Flyte\'s values.'
            )
            yield finding("import-guess", message, fix)

    def _machines(self, pool: KarpenterPool) -> list[Machine]:
        return list(filter(pool.is_within_limits, pool.machines)) if pool.kind == self._platform.kind else []

    def _possible_node(self, pool: KarpenterPool) -> Node | None:
        """Return a node that the empty NodePool could start. If there is none, note why."""
        machines = self._machines(pool)
        if not (machines and pool.capacity_types):
            cause = (
                "its limits allow none"
                if pool.machines and not machines
                else "no known machine type meets its requirements"
            )
            message = f"the NodePool {pool.name} is left out, because it has no node and {cause}"
            self._notes.append(finding("import-left-out", message, "If tasks should use it, add it by hand."))
            return None
        is_for_gpus = any(taint.key == GPU for taint in pool.taints)

        def rank(one: Machine) -> tuple[object, ...]:
            # Karpenter chooses the cheapest, so the card with the least memory stands for the pool.
            return bool(one.card) != is_for_gpus, one.arch != "amd64", one.card.memory_gb if one.card else 0, one.name

        first = min(machines, key=rank)
        largest = largest_machines([one for one in machines if (one.card, one.arch) == (first.card, first.arch)])[0]
        node = pool.node_of(largest, _DISK_GB_IF_UNKNOWN, self._minor)
        # A pool for system pods is left out, so its disk needs no guess.
        is_left_out = Exclusion.SYSTEM in exclusions(node)
        return node if is_left_out else pool.node_of(largest, self._disk_gb(pool), self._minor)

    def _disk_gb(self, pool: KarpenterPool) -> int:
        spec = self._classes.get((pool.class_kind, pool.class_name))
        disk = self._conventions.karpenter_disk_gb(pool.class_kind, spec or {})
        if spec is None or not disk:
            cause = "its node class was not given" if spec is None else "its node class gives no size"
            message = f"the NodePool {pool.name} has no node and {cause}, so its `disk_gb` is a guess"
            self._notes.append(finding("import-guess", message, "Correct it to the size of the nodes' disk."))
        return min(disk or _DISK_GB_IF_UNKNOWN, self._platform.disk_range_gb[1])

    def _with_capacity(self, node: Node, capacity: str) -> Node:
        stale = {key for key, _ in (*self._conventions.spot_labels, *self._conventions.on_demand_labels)}
        labels = {key: value for key, value in node.labels.items() if key not in stale}
        labels = self._conventions.karpenter_capacity_labels(capacity) | labels | {CAPACITY_TYPE_LABEL: capacity}
        return replace(node, name=f"{node.name}.{capacity}", labels=labels)


def _most_nodes(pool: KarpenterPool, machines: Sequence[Machine], note: Note) -> int | None:
    """Return the `max` that follows from the NodePool's limits. Note each limit that a `max` cannot express."""
    if pool.machines and not machines:
        note("its NodePool's limits allow no new node", "If you are retiring the pool, add `draining: true`.")
        return None
    # What one node counts towards each limit. The set is empty if that is not known.
    counted = [counted_by_limits(machine) for machine in machines] or [{"nodes": 1}]
    per_node = {name: {each[name] for each in counted if name in each} for name in pool.limits}
    exact = (
        pool.limits[name] // min(amounts) for name, amounts in per_node.items() if len(amounts) == 1 and all(amounts)
    )
    most = min(exact, default=None)
    # A limit is left out if it depends on the machine type, and can be reached before `max` is.
    left_out = [
        f"{describe_amount(name, pool.limits[name])} {name}"
        for name, amounts in per_node.items()
        if not amounts or (len(amounts) > 1 and (most is None or most * max(amounts) > pool.limits[name]))
    ]
    if left_out:
        message = f"its NodePool's limit of {listed(left_out)} is left out, since it is no known number of nodes"
        note(message, "Set `max` to the most nodes that you expect. Costs and the checks of jobs use it.")
    return most


def _hardware_of(machine: Machine) -> str:
    return f"{machine.card.model if machine.card else 'no GPU'} on {machine.arch}"


def kind_shown_by(objects: Iterable[Json]) -> Kind | None:
    """Return the kind of cluster that the NodePools among the objects show, if any does."""
    return next((pool.kind for pool in karpenter_pools(objects) if pool.kind), None)
