"""Find how a pool's live nodes differ from the pool in the stack file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from flyte_fleet.clouds.listing import KARPENTER_DOMAIN
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.kube.names import ZONE_LABEL
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, GPU, MEMORY, describe_amount
from flyte_fleet.live.classification import has_spot_label, is_ready, is_spot, is_user_label, permanent_taints
from flyte_fleet.live.gpus import machine_of
from flyte_fleet.live.pools import is_rendered
from flyte_fleet.plan.node_keys import gpu_keys
from flyte_fleet.plan.node_versions import nodes_behind
from flyte_fleet.plan.planned import NodeSize, PlannedPool
from flyte_fleet.spec.declaration import Declaration

# Each check reports at most this many different sets of differences in one pool.
_MAX_VARIANTS = 5


class PoolDrift:
    def __init__(self, pool: PlannedPool, nodes: Sequence[Node], declaration: Declaration) -> None:
        self._pool = pool
        self._nodes = nodes
        self._declaration = declaration
        # An existing NodePool may allow more machine types than the stack lists.
        self._is_mixed = any(key.startswith(f"{KARPENTER_DOMAIN}/") for key in pool.labels)
        self._sizes = {machine.name.lower(): size for size in pool.sizes for machine in size.hardware.machines}

    def findings(self) -> Iterator[Finding]:
        yield from self._count()
        yield from self._version()
        if self._nodes:
            for check in (self._labels, self._taints, self._machine, self._gpus, self._fabric, self._allocatable):
                yield from check()

    def _finding(self, finding_id: str, message: str, fix: str, key: str | None = None) -> Finding:
        where = self._declaration.source.where("pools", self._pool.name, *([key] if key else []))
        return finding(finding_id, message, fix, where, self._pool.name)

    def _grouped(self, differences: Callable[[Node], Iterable[str]]) -> Iterator[str]:
        """Yield one message for each distinct set of differences, naming the nodes that share it."""
        by_difference = defaultdict(list)
        for node in self._nodes:
            if found := tuple(differences(node)):
                by_difference[found].append(node.name)
        for found, names in list(by_difference.items())[:_MAX_VARIANTS]:
            share = f"{len(names)} of {len(self._nodes)} nodes" if len(self._nodes) > 1 else "the node"
            yield f"on {share} of the pool {self._pool.name} ({listed(names, 2)}), {listed(found)}"

    def _size(self, node: Node) -> NodeSize:
        """Return the size that the stack gives the node's machine type, or else the pool's smallest."""
        return self._sizes.get((machine_of(node) or "").lower(), self._pool.sizes[-1])

    def _drift(self, finding_id: str, message: str, *pool_keys: str) -> Finding:
        """Return the finding for nodes that differ from these keys of the pool."""
        if not self._pool.uses_karpenter:
            return self._finding(finding_id, message, self._fix(*pool_keys), pool_keys[0])
        message += ". A node keeps what its NodePool had when it started, so these are probably older than an edit"
        fix = (
            "If the edit is not deployed yet, run `pulumi up`. Karpenter ends such a node once it is empty. "
            "To keep new tasks off it until then, run `kubectl cordon NODE`."
        )
        return self._finding(finding_id, message, fix, pool_keys[0])

    def _fix(self, *pool_keys: str) -> str:
        named = " or ".join(f"`{key}`" for key in pool_keys)
        if self._pool.traits.read_only:
            return f"Change the pool in your cloud, or change its {named} here to match the nodes."
        return (
            f"Run `pulumi up`, and replace the nodes if that changes nothing. If the nodes are right, correct {named}."
        )

    def _version(self) -> Iterator[Finding]:
        pool, declaration = self._pool, self._declaration
        if not (pool.uses_karpenter or (pool.is_node_group and "node_version" in declaration.platform.capacity.served)):
            return
        # If the stack's own `node_version` is behind, `check` says so already.
        wanted = pool.hardware.node_minor or declaration.kubernetes_minor
        if old := {node.name: minor for node in self._nodes if (minor := node.kubelet_minor) and minor < wanted}:
            found = nodes_behind(pool, min(old.values()), declaration)
            message = (
                f"in the pool {pool.name}, {listed(sorted(old), 3)} {'run' if len(old) > 1 else 'runs'} a Kubernetes "
                f"as old as 1.{min(old.values())}, and the stack has 1.{wanted}"
            )
            fix = "Run `pulumi up`, which replaces each node in turn." if pool.hardware.node_minor else found.fix
            yield replace(found, message=message, fix=fix)

    def _count(self) -> Iterator[Finding]:
        name, spec, count = self._pool.name, self._pool.spec, len(self._nodes)
        if count == 1 and is_rendered(self._nodes[0]):
            return
        if count < spec.min:
            message = f"the pool {name} has {count} of the {spec.min} nodes that its `min` requires"
            yield self._finding(
                "drift-count", message, "Check your cloud for a quota limit or a capacity shortage.", "min"
            )
        elif spec.max is not None and count > spec.max:
            message = f"the pool {name} has {count} nodes, and its max is {spec.max}"
            fix = f"This is normal during an upgrade. Otherwise: {self._fix('max')}"
            if self._pool.uses_karpenter:
                fix = "A burst of tasks can pass the limit, and a lower `max` ends no node. Nodes go as they empty."
            yield self._finding("drift-count", message, fix, "max")
        elif not count:
            fix = (
                f"If it should have nodes, check that its name in your cloud is {spec.existing}."
                if spec.existing
                else ""
            )
            yield self._finding("drift-no-nodes", f"the pool {name} has no nodes now, so it was not compared", fix)

    def _labels(self) -> Iterator[Finding]:
        planned, platform = self._pool.nodes[0].labels, self._declaration.platform
        relied_on = {key: planned[key] for key in gpu_keys(self._declaration) if key in planned}
        wanted = {**self._pool.labels, **self._pool.selector, **relied_on}

        def wrong(node: Node) -> Iterator[str]:
            for key, value in wanted.items():
                if key not in node.labels:
                    yield f"the label {key}={value} is missing"
                elif node.labels[key] != value:
                    yield f"the label {key} is {node.labels[key]!r} and not {value!r}"

        for message in self._grouped(wrong):
            yield self._drift("drift-label", message, "labels")
        seen = {key for node in self._nodes for key in node.labels}
        extra = sorted(key for key in seen - planned.keys() if is_user_label(key, platform))
        if extra:
            message = f"nodes of the pool {self._pool.name} have labels that the stack lacks: {listed(extra)}"
            yield self._finding(
                "drift-extra-label", message, "Add the labels that tasks select on to the pool's `labels`.", "labels"
            )

    def _taints(self) -> Iterator[Finding]:
        planned = self._pool.nodes[0].taints

        def wrong(node: Node) -> Iterator[str]:
            yield from (f"the taint {taint} is missing" for taint in planned if taint not in node.taints)
            yield from (
                f"the taint {taint} is not in the stack" for taint in permanent_taints(node) if taint not in planned
            )

        for message in self._grouped(wrong):
            yield self._drift("drift-taint", message, "taints")

    def _machine(self) -> Iterator[Finding]:
        hardware = self._pool.hardware
        names = [machine.name for machine in hardware.machines]
        zones = {node.labels.get(ZONE_LABEL) for node in self._pool.nodes} - {None}

        def wrong(node: Node) -> Iterator[str]:
            if (machine := machine_of(node)) and not self._is_mixed and machine.lower() not in map(str.lower, names):
                yield f"the machine is {machine} and not {listed(names, last='or')}"
            # A taint only suggests spot, so it can confirm the stack and never contradicts it.
            if has_spot_label(node) and not hardware.spot:
                yield "the capacity is spot, but the stack says on demand"
            elif hardware.spot and not (is_spot(node) or self._is_mixed):
                yield "the stack says spot, but no label does"

        def wrong_zone(node: Node) -> Iterator[str]:
            if zones and (zone := node.labels.get(ZONE_LABEL)) and not {zone, zone.rpartition("-")[2]} & zones:
                yield f"the zone is {zone}, which the pool does not list"

        for message in self._grouped(wrong):
            yield self._drift("drift-machine", message, "machine", "spot")
        for message in self._grouped(wrong_zone):
            yield self._drift("drift-zone", message, "zones")

    def _gpus(self) -> Iterator[Finding]:
        def wrong(node: Node) -> Iterator[str]:
            advertised, wanted = node.allocatable.get(GPU, 0), self._size(node).hardware.advertised_gpus
            # For a machine type that the pool no longer lists, `drift-machine` says all there is to say.
            if self._pool.uses_karpenter and (machine_of(node) or "").lower() not in self._sizes:
                return
            if advertised != wanted and is_ready(node) and not (self._is_mixed and advertised > wanted > 0):
                yield f"{advertised or 'no'} {GPU} is advertised, but the stack expects {wanted or 'none'}"

        fix = "Check that NVIDIA's device plugin runs there, tolerates every taint, and shares GPUs as the stack says."
        for message in self._grouped(wrong):
            yield self._finding("drift-gpus", message, fix if self._pool.traits.gpus else self._fix("machine"))

    def _fabric(self) -> Iterator[Finding]:
        def wrong(node: Node) -> Iterator[str]:
            for name, wanted in self._size(node).resources.allocatable.items():
                advertised = node.allocatable.get(name, 0)
                # Only a device plugin's resources have a domain.
                if "/" in name and name != GPU and advertised < wanted and is_ready(node):
                    yield f"{advertised or 'no'} {name} is advertised, but the stack expects {wanted}"

        fix = "Check that the fabric's device plugin runs there. A node that started without `fabric` never gets it."
        for message in self._grouped(wrong):
            yield self._finding("drift-fabric", message, fix, "fabric")

    def _allocatable(self) -> Iterator[Finding]:
        for name in (CPU, MEMORY, EPHEMERAL_STORAGE):
            expected = ((node, self._size(node).resources.assured[name]) for node in self._nodes)
            offers = ((node.allocatable.get(name, assured), assured, node.name) for node, assured in expected)
            least, assured, node = min(offers, key=lambda offer: (offer[0] - offer[1], offer[2]))
            if least < assured:
                offered, counted = describe_amount(name, least), describe_amount(name, assured)
                message = (
                    f"the node {node} offers {offered} {name}, but the stack expects {counted} in the pool "
                    f"{self._pool.name}, so a task that is routed there may not fit"
                )
                smaller = "`disk_gb`" if name == EPHEMERAL_STORAGE else "`shape`"
                fix = f"Make the kubelet reserve less, or give the pool a smaller {smaller}."
                yield self._finding("drift-allocatable", message, fix)
