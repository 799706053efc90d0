"""A pool whose nodes Karpenter starts. It is a NodePool and a node class in the cluster, and nothing in the cloud."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from flyte_fleet import keys
from flyte_fleet.clouds import karpenter
from flyte_fleet.clouds.karpenter import KarpenterRules
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.plan.pools import build_pool, fleet_labels_and_taints, node_size, without_clashes
from flyte_fleet.plan.provisioners import karpenter_objects
from flyte_fleet.plan.provisioners.base import Provisioner
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.machines import HardwareReader
from flyte_fleet.spec.model import PoolSpec
from flyte_fleet.spec.pool_rules import PoolEntry, check_reserved_keys, check_sizes


class KarpenterProvisioner(Provisioner):
    name = "Karpenter"

    def serves(self, pool: PoolSpec, platform: Platform) -> bool:
        return pool.provisioner == "karpenter" and platform.karpenter is not None

    def read_hardware(self, reader: HardwareReader) -> Hardware:
        return reader.hardware(reader.sizes())

    def check(self, entry: PoolEntry) -> None:
        check_sizes(entry)
        check_reserved_keys(entry)

    def plan(self, name: str, declaration: Declaration) -> PlannedPool:
        spec, hardware, platform = declaration.spec.pools[name], declaration.hardware[name], declaration.platform
        labels, taints = fleet_labels_and_taints(name, declaration)
        # Karpenter adds none of the taints that the cloud gives a node group, so the NodePool declares them.
        by_cloud = platform.automatic_taints(hardware, existing=False)
        taints = without_clashes(taints, by_cloud) + by_cloud
        is_reserved = spec.reservation or spec.capacity_block
        capacity = "spot" if hardware.spot else "reserved" if is_reserved else "on-demand"
        own = {karpenter.POOL_LABEL: name, karpenter.CAPACITY_LABEL: capacity}
        on_nodes = _rules(declaration).automatic_labels(hardware) | own | labels
        sizes = [
            node_size(replace(hardware, machines=tuple(alike), gpus=gpus), on_nodes, taints, declaration)
            for (gpus, *_), alike in groupby(hardware.machines, _shape)
        ]
        return replace(build_pool(name, declaration, sizes, {keys.POOL: name}, labels, taints), uses_karpenter=True)

    def manifests(self, pool: PlannedPool, declaration: Declaration) -> tuple[Json, ...]:
        rules = _rules(declaration)
        return karpenter_objects.node_class(pool, rules, declaration), karpenter_objects.node_pool(
            pool, rules, declaration
        )


def _rules(declaration: Declaration) -> KarpenterRules:
    assert declaration.platform.karpenter
    return declaration.platform.karpenter


def _shape(machine: Machine) -> tuple[int, int, int]:
    return machine.gpus, machine.vcpus, machine.memory_mib
