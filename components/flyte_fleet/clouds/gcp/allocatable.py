"""The parts of a node that GKE keeps from tasks. docs/machines.md gives the sources."""

from __future__ import annotations

from flyte_fleet.clouds.allocatable import (
    CPU_TIERS,
    DEFAULT_MAX_PODS,
    EVICTION_MIB,
    LOCAL_SSD_GIB,
    MEMORY_TIERS,
    NodeOverhead,
    Overhead,
    kernel_mib,
    tiered,
)
from flyte_fleet.hardware.machine import Machine

_SHARED_CORE = ("e2-micro", "e2-small", "e2-medium")


def node_overhead(machine: Machine, disk_gb: int, minor: int) -> NodeOverhead:
    cpu = 1060 if machine.name in _SHARED_CORE else tiered(machine.vcpus * 1000, CPU_TIERS)
    memory = max(255, tiered(machine.memory_mib / 1000, MEMORY_TIERS) * 1000)
    disk, most_disk = min(disk_gb // 2, 6 + disk_gb * 35 // 100, 100), min(disk_gb / 2, 6 + disk_gb * 0.35, 100)
    file_system = 4.18 + disk_gb * 0.01563
    if ssds := machine.local_ssds:
        disk_gb = ssds * LOCAL_SSD_GIB
        most_disk = disk = min(25 + 25 * ssds, 100)
        # A linear fit to Google's measurements. Above eight SSDs, the file system takes half as much of each.
        file_system = 1.1 + 6.02 * ssds if ssds <= 8 else 1.1 + 3.085 * ssds
    reserved = Overhead(cpu, memory + EVICTION_MIB, disk)
    if minor >= 37:
        capped_cpu = cpu if machine.name in _SHARED_CORE else min(cpu, 1000)
        reserved = Overhead(capped_cpu, min(memory, 15 * DEFAULT_MAX_PODS + 500) + EVICTION_MIB, disk)
    return NodeOverhead(
        max_pods=DEFAULT_MAX_PODS,
        system=Overhead(memory_mib=kernel_mib(machine), disk_gib=file_system),
        reserved=reserved,
        # A pool made before 1.37 keeps the larger reserve when it is upgraded. GKE reserves 400m more above
        # 110 pods a node, and 4% more memory with image streaming.
        most_reserved=Overhead(cpu + 400, memory * 1.04 + EVICTION_MIB, most_disk),
        # Ubuntu's file system takes twice the share of a disk that Container-Optimized OS's does.
        margin=Overhead(memory_mib=machine.memory_mib * 0.0025, disk_gib=disk_gb * 0.016),
        daemons=Overhead(500, 1536, 1, 15),
    )
