"""The parts of a node that GKE keeps from tasks. docs/machines.md gives the sources."""

from __future__ import annotations

from dataclasses import replace

from flyte_fleet.clouds.allocatable import (
    CPU_TIERS,
    DEFAULT_MAX_PODS,
    EVICTION_MIB,
    LOCAL_SSD_GIB,
    MEMORY_TIERS,
    NodeOverhead,
    NodeResources,
    Overhead,
    kernel_mib,
    tiered,
)
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.kube.quantity import MIB
from flyte_fleet.kube.resources import MEMORY

_SHARED_CORE = ("e2-micro", "e2-small", "e2-medium")
# Image streaming's cache takes this share of the memory reserve on top of it.
_STREAMING_SHARE = 0.04


def node_overhead(machine: Machine, disk_gb: int, minor: int) -> NodeOverhead:
    cpu = 1060 if machine.name in _SHARED_CORE else tiered(machine.vcpus * 1000, CPU_TIERS)
    memory = _reserved_mib(machine)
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
        most_reserved=Overhead(cpu + 400, memory * (1 + _STREAMING_SHARE) + EVICTION_MIB, most_disk),
        # Ubuntu's file system takes twice the share of a disk that Container-Optimized OS's does.
        margin=Overhead(memory_mib=machine.memory_mib * 0.0025, disk_gib=disk_gb * 0.016),
        daemons=Overhead(500, 1536, 1, 15),
    )


def with_image_streaming(resources: NodeResources, machine: Machine) -> NodeResources:
    """Return the resources less the memory for image streaming, which the assured amount always allows for."""
    memory = resources.allocatable[MEMORY] - int(_reserved_mib(machine) * _STREAMING_SHARE) * MIB
    return replace(resources, allocatable={**resources.allocatable, MEMORY: max(0, memory)})


def _reserved_mib(machine: Machine) -> float:
    return max(255, tiered(machine.memory_mib / 1000, MEMORY_TIERS) * 1000)
