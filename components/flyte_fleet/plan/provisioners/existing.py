"""A pool that was created elsewhere. The stack file describes it, and the fleet never changes it."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from flyte_fleet import keys
from flyte_fleet.clouds import listing
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.nodes import Node
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.plan.pools import build_pool, node_size, without_clashes
from flyte_fleet.plan.provisioners.base import Provisioner
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.machines import HardwareReader
from flyte_fleet.spec.model import PoolSpec
from flyte_fleet.spec.pool_rules import PoolEntry, refuse_keys

_UNUSABLE_KEYS = ("reservation", "overrides", "subnets", "node_identity")


class ExistingProvisioner(Provisioner):
    name = "existing"

    def serves(self, pool: PoolSpec, platform: Platform) -> bool:
        return bool(pool.existing)

    def read_hardware(self, reader: HardwareReader) -> Hardware:
        pool = reader.entry.spec
        machines = reader.sizes() if _is_karpenters(pool) and not pool.shape else reader.machines()
        # Someone else partitioned these cards, so any profile that the card has is possible.
        return reader.hardware(machines, allows_any_partition=True)

    def check(self, entry: PoolEntry) -> None:
        refuse_keys(entry, _UNUSABLE_KEYS, "on an existing pool, which is never changed")

    def plan(self, name: str, declaration: Declaration) -> PlannedPool:
        spec, hardware, platform = declaration.spec.pools[name], declaration.hardware[name], declaration.platform
        # Karpenter adds none of the cloud's taints. A stack without `cluster.karpenter` may count on them unwritten.
        lists_all = _is_karpenters(spec) and declaration.spec.cluster.karpenter
        automatic = () if lists_all else platform.automatic_taints(hardware, existing=True)
        taints = without_clashes(spec.taints, automatic)
        # The nodes of Karpenter and eksctl name their pool in a label of their own, and lack the cloud's labels.
        stated = (key for key in listing.POOL_LABELS if spec.labels.get(key) == spec.existing)
        pool_label = next(stated, platform.pool_label)
        by_cloud = platform.automatic_labels(hardware) if pool_label == platform.pool_label else {}
        labels = by_cloud | {pool_label: str(spec.existing)} | spec.labels
        selector = {keys.POOL: name} if labels.get(keys.POOL) == name else {pool_label: labels[pool_label]}
        sizes = [
            node_size(replace(hardware, machines=tuple(alike), gpus=gpus), labels, taints + automatic, declaration)
            for (gpus, *_), alike in groupby(hardware.machines, lambda one: (one.gpus, one.vcpus, one.memory_mib))
        ]
        pool = build_pool(name, declaration, sizes, selector, spec.labels, taints)
        return replace(pool, traits=replace(pool.traits, read_only=True, needs_device_plugin=False))

    def nodes_at_zero(self, pool: PlannedPool, declaration: Declaration) -> tuple[Node, ...] | None:
        return None


def _is_karpenters(pool: PoolSpec) -> bool:
    return any(pool.labels.get(key) == pool.existing for key in listing.KARPENTER_POOL_LABELS)
