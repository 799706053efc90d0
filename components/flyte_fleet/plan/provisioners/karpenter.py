"""A pool whose nodes Karpenter starts. It is a NodePool and a node class, both edited in place for ever."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from flyte_fleet import keys
from flyte_fleet.clouds import karpenter
from flyte_fleet.clouds.allocatable import NodeResources, local_storage_gib, without_daemons
from flyte_fleet.clouds.karpenter import KarpenterRules
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.quantity import GIB
from flyte_fleet.kube.resources import EPHEMERAL_STORAGE, Amounts
from flyte_fleet.plan.planned import NodeSize, PlannedPool
from flyte_fleet.plan.pools import build_pool, fleet_labels_and_taints, node_sizes, without_clashes
from flyte_fleet.plan.provisioners.base import Provisioner
from flyte_fleet.plan.provisioners.karpenter_keys import check_hardware, check_karpenter_pool
from flyte_fleet.plan.provisioners.karpenter_objects import node_class, node_pool
from flyte_fleet.plan.provisioners.node_group import advise_on_pool
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.fields import Supplied
from flyte_fleet.spec.machines import HardwareReader
from flyte_fleet.spec.model import PoolSpec
from flyte_fleet.spec.pool_rules import PoolEntry

# Besides those that `updating_fields` works out, these keys reach the two objects as they are written.
_CLASS_KEYS = ("spot", "reservation", "capacity_block", "fabric", "local_ssd", "fast_pull")


class KarpenterProvisioner(Provisioner):
    name = "Karpenter"

    def serves(self, pool: PoolSpec, platform: Platform) -> bool:
        return pool.provisioner == "karpenter" and platform.karpenter is not None

    def read_hardware(self, reader: HardwareReader) -> Hardware:
        hardware = reader.hardware(reader.sizes())
        check_hardware(reader.entry, hardware, _rules(reader.entry.platform))
        return hardware

    def check(self, entry: PoolEntry) -> None:
        check_karpenter_pool(entry, _rules(entry.platform))

    def plan(self, name: str, declaration: Declaration) -> PlannedPool:
        spec, hardware, platform = declaration.spec.pools[name], declaration.hardware[name], declaration.platform
        labels, taints = fleet_labels_and_taints(name, declaration)
        # Karpenter adds none of the taints that the cloud gives a node group, so the NodePool declares them.
        by_cloud = platform.automatic_taints(hardware, existing=False)
        taints = without_clashes(taints, by_cloud) + by_cloud
        is_reserved = spec.reservation or spec.capacity_block
        capacity = "spot" if hardware.spot else "reserved" if is_reserved else "on-demand"
        own = {karpenter.POOL_LABEL: name, karpenter.CAPACITY_LABEL: capacity}
        on_nodes = _rules(platform).automatic_labels(hardware) | own | labels
        # A closed pool starts no node, so the only nodes that it can have are from before it got the draining taint.
        running = tuple(taint for taint in taints if taint != keys.DRAINING_TAINT)
        sizes = [as_karpenter_expects(one, declaration) for one in node_sizes(hardware, on_nodes, running, declaration)]
        pool = build_pool(name, declaration, sizes, {keys.POOL: name}, labels, taints)
        return replace(pool, traits=replace(pool.traits, edits_reach_nodes=False), uses_karpenter=True)

    def largest_node(self, pool: PlannedPool, declaration: Declaration) -> Amounts:
        disk = max(pool.hardware.disk_gb, *map(local_storage_gib, pool.hardware.machines))
        return {**super().largest_node(pool, declaration), EPHEMERAL_STORAGE: disk * GIB}

    def manifests(self, pool: PlannedPool, declaration: Declaration) -> tuple[Json, ...]:
        rules = _rules(declaration.platform)
        return node_class(pool, rules, declaration), node_pool(pool, rules, declaration)

    def advise(self, pools: Sequence[PlannedPool], declaration: Declaration) -> Iterator[Finding]:
        for pool in pools:
            for advice in advise_on_pool(pool, declaration):
                # Karpenter finds a reservation's zone by itself.
                if advice.id != "reservation-spans-zones":
                    yield finding(*advice, pool.traits.where, pool.name)
        rules, cluster = _rules(declaration.platform), declaration.spec.cluster
        missing = [
            f"cluster.{key}"
            for key in rules.class_keys
            if not (getattr(cluster, key) or all(getattr(pool.spec, key, None) for pool in pools))
        ]
        if missing:
            message = f"the stack lacks {listed(missing)}, so each {rules.class_kind} has a guess in that place"
            fix = "Add what is missing before you apply the manifests."
            yield finding("node-class-guessed", message, fix, declaration.source.where("cluster"))

    def updating_fields(self, pool: PlannedPool, declaration: Declaration) -> dict[str, object]:
        hardware, subnets = pool.hardware, pool.subnets
        is_plain = isinstance(subnets, tuple) and all(isinstance(subnet, str) for subnet in subnets)
        fields: dict[str, object] = {
            "machine": sorted(machine.name for machine in hardware.machines),
            "max": pool.spec.max,
            "labels": dict(pool.labels),
            # The draining taint reaches no node, so an edit is not told by it.
            "taints": sorted(str(taint) for taint in pool.taints if taint != keys.DRAINING_TAINT),
            "draining": pool.spec.draining,
            "zones": sorted(hardware.zones),
            "disk_gb": hardware.disk_gb,
            "subnets": sorted(set(map(str, subnets))) if is_plain and isinstance(subnets, tuple) else subnets,
            "node_identity": pool.node_identity,
            # The NodePool's CPU limit and its weight follow from this.
            "shape": pool.spec.shape and [hardware.machine.vcpus, hardware.machine.memory_mib],
            **{key: getattr(pool.spec, key) for key in _CLASS_KEYS},
        }
        # What a foundation supplies changes only with its cluster.
        return {key: value for key, value in fields.items() if not isinstance(value, Supplied)}


def _rules(platform: Platform) -> KarpenterRules:
    assert platform.karpenter
    return platform.karpenter


def as_karpenter_expects(size: NodeSize, declaration: Declaration) -> NodeSize:
    """Return the size with no more resources than Karpenter expects, since it starts no node for a larger task."""
    platform, hardware = declaration.platform, size.hardware
    allocatable, assured = dict(size.resources.allocatable), dict(size.resources.assured)
    for machine in hardware.machines:
        expected = _rules(platform).expected_allocatable(machine, hardware)
        overhead = platform.node_overhead(machine, hardware.disk_gb, declaration.kubernetes_minor)
        for amounts, most in ((allocatable, expected), (assured, without_daemons(expected, overhead))):
            amounts.update({name: min(amounts[name], amount) for name, amount in most.items()})
    return replace(size, resources=NodeResources(size.resources.capacity, allocatable, assured))
