"""The parts of a node that AKS keeps from tasks. docs/machines.md gives the sources."""

from __future__ import annotations

from math import inf

from flyte_fleet.clouds.allocatable import (
    DEFAULT_MAX_PODS,
    EVICTION_MIB,
    MEMORY_TIERS,
    NodeOverhead,
    Overhead,
    Tiers,
    kernel_mib,
    tiered,
)
from flyte_fleet.hardware.machine import Machine

CPU_TIERS: Tiers = ((1000, 0.06), (2000, 0.04), (4000, 0.02), (inf, 0.01))


def node_overhead(machine: Machine, disk_gb: int, minor: int) -> NodeOverhead:
    def reserved(max_pods: int) -> Overhead:
        memory = min(20 * max_pods + 50, machine.memory_mib / 4) + EVICTION_MIB
        if minor < 29:
            memory = tiered(machine.memory_mib / 1024, MEMORY_TIERS) * 1024 + 750
        return Overhead(tiered(machine.vcpus * 1000, CPU_TIERS), memory)

    return NodeOverhead(
        max_pods=DEFAULT_MAX_PODS,
        system=Overhead(memory_mib=kernel_mib(machine), disk_gib=0.18 + disk_gb * 0.0309),
        reserved=reserved(DEFAULT_MAX_PODS),
        most_reserved=reserved(250),
        margin=Overhead(memory_mib=machine.memory_mib * 0.02, disk_gib=1 + disk_gb * 0.01),
        daemons=Overhead(850, 1792, 1, 15),
    )
