"""EKS's rules for EFA, Capacity Blocks, local disks, parallel pulls and the version of nodes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from flyte_fleet.clouds.aws import efa, efa_plugin
from flyte_fleet.clouds.aws.features import features_of
from flyte_fleet.clouds.aws.node_config import FAST_PULL_MEMORY_GIB, FAST_PULL_VCPUS
from flyte_fleet.clouds.capacity import KARPENTER, NODE_GROUP, CapacityRules, Fabric, NodeLifetime, PoolRequest
from flyte_fleet.clouds.overrides import KeyProblem, fold
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware

# EC2 starts to end a block's machines 30 minutes early. EKS and Karpenter drain them 10 minutes before that.
BLOCK_DRAIN_MINUTES = 40

_BOTH = (NODE_GROUP, KARPENTER)


class EksCapacity(CapacityRules):
    served = {
        "fabric": _BOTH,
        "capacity_block": _BOTH,
        "local_ssd": _BOTH,
        "fast_pull": _BOTH,
        "node_version": (NODE_GROUP,),
    }
    reasons = {
        "flex_start": "AWS sells scarce machines for a set time through capacity_block",
        "node_version": "Karpenter gives each new node the cluster's version",
    }

    def machine_problem(self, key: str, machine: Machine) -> str | None:
        features = features_of(machine)
        if key == "fabric" and not features.efa_cards:
            return f"{machine.name} has no EFA interface that flyte-fleet knows of"
        if key == "local_ssd" and not features.nvme_gib:
            return f"{machine.name} has no local NVMe disk that flyte-fleet knows of"
        # A P machine that only a `shape` describes is newer than the table, and is likely to be sold in blocks.
        if key == "capacity_block" and not (features.has_capacity_blocks or re.match(r"p([6-9]|\d\d)", machine.name)):
            return f"AWS sells no Capacity Block of {machine.name}"
        if key == "fast_pull" and (machine.vcpus < FAST_PULL_VCPUS or machine.memory_mib < FAST_PULL_MEMORY_GIB * 1024):
            return (
                f"EKS's image ignores fast_pull below {FAST_PULL_VCPUS} vCPUs or {FAST_PULL_MEMORY_GIB}Gi of memory, "
                f"and {machine.name} has {machine.vcpus} and {machine.memory_mib / 1024:g}Gi"
            )
        return None

    def problems(self, pool: PoolRequest) -> Iterator[KeyProblem]:
        hardware = pool.hardware
        if hardware.capacity_block and len(hardware.machines) > 1:
            message = f"a Capacity Block holds one machine type, and the pool lists {len(hardware.machines)}"
            yield ("machine",), message, "Keep the block's."
        if hardware.capacity_block and pool.capacity_block and not re.fullmatch("cr-[0-9a-f]+", pool.capacity_block):
            message = f"{pool.capacity_block[:80]!r} is not the id of a capacity reservation"
            yield ("capacity_block",), message, "Write the block's reservation id, such as cr-0123456789abcdef0."
        for name in pool.overrides if hardware.node_minor else ():
            if fold(name) in (fold("version"), fold("release_version")):
                message = f"node_version chooses the nodes' version, and so does {name}"
                yield ("overrides", name), message, "Remove one. A change to this override replaces the pool."

    def fabric(self, machine: Machine, hardware: Hardware) -> Fabric:
        return efa.fabric(machine)

    def group_place(self, hardware: Hardware, has_reservation: bool, subnets: object) -> object:
        return (hardware.zones or subnets) if efa.has_placement_group(hardware, has_reservation) else None

    def fabric_manifests(self, pools: Mapping[str, Hardware], location: str | None) -> Sequence[Json]:
        zones = (zone for hardware in pools.values() for zone in hardware.zones)
        return [efa_plugin.daemonset(location or next(zones, None))]

    def with_local_ssd(self, machine: Machine) -> Machine:
        return replace(machine, ephemeral_gib=features_of(machine).nvme_gib)

    def lifetime(self, hardware: Hardware) -> NodeLifetime | None:
        if not hardware.capacity_block:
            return None
        ends = f"{BLOCK_DRAIN_MINUTES} minutes before its Capacity Block ends"
        fix = "`pulumi preview` gives the block's dates. Before it starts and after it ends, the pool's tasks wait."
        return NodeLifetime("capacity_block", ends, fix)
