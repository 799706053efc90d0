"""A pool that was created elsewhere. The stack file describes it, and the fleet never changes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from flyte_fleet import keys
from flyte_fleet.clouds import listing
from flyte_fleet.clouds.karpenter import BEFORE_AN_EDIT
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.findings import Finding
from flyte_fleet.findings.ids import finding
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.nodes import Node
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.plan.pools import build_pool, node_sizes, without_clashes
from flyte_fleet.plan.provisioners.base import Provisioner
from flyte_fleet.plan.provisioners.karpenter import as_karpenter_expects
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
        is_node_pool = _is_karpenters(spec) and declaration.spec.cluster.karpenter
        automatic = () if is_node_pool else platform.automatic_taints(hardware, existing=True)
        taints = without_clashes(spec.taints, automatic)
        # The nodes of Karpenter and eksctl name their pool in a label of their own, and lack the cloud's labels.
        stated = (key for key in listing.POOL_LABELS if spec.labels.get(key) == spec.existing)
        pool_label = next(stated, platform.pool_label)
        by_cloud = platform.automatic_labels(hardware) if pool_label == platform.pool_label else {}
        labels = by_cloud | {pool_label: str(spec.existing)} | spec.labels
        selector = {keys.POOL: name} if labels.get(keys.POOL) == name else {pool_label: labels[pool_label]}
        sizes = node_sizes(hardware, labels, taints + automatic, declaration)
        if is_node_pool:
            sizes = [as_karpenter_expects(size, declaration) for size in sizes]
        pool = build_pool(name, declaration, sizes, selector, spec.labels, taints)
        return replace(pool, traits=replace(pool.traits, read_only=True, needs_device_plugin=False))

    def nodes_at_zero(self, pool: PlannedPool, declaration: Declaration) -> tuple[Node, ...] | None:
        return None

    def advise(self, pools: Sequence[PlannedPool], declaration: Declaration) -> Iterator[Finding]:
        if not declaration.spec.cluster.karpenter or len(pools) == len(declaration.hardware):
            return
        for pool in pools:
            if _is_karpenters(pool.spec) and keys.POOL not in pool.labels:
                message = (
                    f"the NodePool {pool.spec.existing} does not set the label {keys.POOL}, so Karpenter makes up a "
                    "value from tasks' rules. A task that names another pool can then get one of its nodes"
                )
                fix = f"Add the label {keys.POOL}={pool.name} to the NodePool's template, and to this pool's `labels`."
                yield finding("nodepool-unlabelled", message, f"{fix} {BEFORE_AN_EDIT}", pool.traits.where, pool.name)


def _is_karpenters(pool: PoolSpec) -> bool:
    return any(pool.labels.get(key) == pool.existing for key in listing.KARPENTER_POOL_LABELS)
