"""The parts of a node that EKS keeps from tasks. docs/machines.md gives the sources."""

from __future__ import annotations

from flyte_fleet.clouds.allocatable import (
    CPU_TIERS,
    DEFAULT_MAX_PODS,
    EVICTION_MIB,
    NodeOverhead,
    Overhead,
    local_storage_gib,
    tiered,
)
from flyte_fleet.hardware.machine import Machine


def node_overhead(machine: Machine, disk_gb: int, minor: int) -> NodeOverhead:
    # A managed group caps the pods, but the image sizes its reserve by what the network interfaces allow.
    cap = DEFAULT_MAX_PODS if machine.vcpus <= 30 else 250
    by_interfaces = machine.max_pods or cap
    cpu = tiered(machine.vcpus * 1000, CPU_TIERS)
    system_mib = 200 + machine.memory_mib * 0.03
    storage_gib = local_storage_gib(machine) or disk_gb
    return NodeOverhead(
        max_pods=min(by_interfaces, cap),
        system=Overhead(memory_mib=system_mib, disk_gib=0.075),
        reserved=Overhead(cpu, 255 + 11 * by_interfaces + EVICTION_MIB, 1),
        # With prefix delegation even a small machine runs as many pods as the cap.
        most_reserved=Overhead(cpu, 255 + 11 * max(by_interfaces, cap) + EVICTION_MIB, 1),
        # Karpenter assumes that any instance type loses up to 7.5% of its memory.
        margin=Overhead(memory_mib=max(0, machine.memory_mib * 0.075 - system_mib), disk_gib=storage_gib * 0.02),
        daemons=Overhead(700, 1024, 1, 8),
    )
