"""How much of a node is left for tasks, given the overhead that each cloud's allocatable.py reports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, inf

from flyte_fleet.hardware.machine import Machine
from flyte_fleet.kube.quantity import GIB, MIB
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, MEMORY, PODS, Amounts, is_huge_pages

# The kubelet's own default, and GKE's. On AKS the default follows the cluster's network plugin.
DEFAULT_MAX_PODS = 110
LOCAL_SSD_GIB = 375

# The kubelet's default eviction thresholds.
EVICTION_MIB = 100
_EVICTION_DISK_SHARE = 0.1

# Each tier is an upper bound, and the share that is reserved of what lies between it and the previous bound.
Tiers = Sequence[tuple[float, float]]
CPU_TIERS: Tiers = ((1000, 0.06), (2000, 0.01), (4000, 0.005), (inf, 0.0025))
# In gigabytes, which GKE takes to be 1000 MiB and AKS 1024.
MEMORY_TIERS: Tiers = ((4, 0.25), (8, 0.2), (16, 0.1), (128, 0.06), (inf, 0.02))


@dataclass(frozen=True)
class NodeResources:
    capacity: Amounts
    # The best estimate of what the kubelet registers.
    allocatable: Amounts
    # A lower bound of what one task can get on a node that runs only DaemonSets.
    assured: Amounts


@dataclass(frozen=True)
class Overhead:
    """A part of a node that tasks do not get."""

    millicpus: float = 0
    memory_mib: float = 0
    disk_gib: float = 0
    pods: int = 0


@dataclass(frozen=True)
class NodeOverhead:
    max_pods: int
    # Taken by the firmware, the kernel and the file system before the kubelet counts.
    system: Overhead
    # The kubelet's reserve plus its memory eviction threshold: with default settings, and with the worst ones.
    reserved: Overhead
    most_reserved: Overhead
    # How much more than `system` some images and machine families lose.
    margin: Overhead
    # Requests of the cloud's usual DaemonSets, and of a few agents of the user's.
    daemons: Overhead


def subtract_overhead(machine: Machine, disk_gb: int, overhead: NodeOverhead) -> NodeResources:
    """Return the node's resources. `disk_gb` is in GiB, as all three clouds sell disks whatever they call the unit."""
    advertised = {
        CPU: machine.vcpus * 1000,
        MEMORY: machine.memory_mib * MIB,
        EPHEMERAL_STORAGE: (local_storage_gib(machine) or disk_gb) * GIB,
        PODS: overhead.max_pods,
    }
    capacity = _less(advertised, overhead.system)
    eviction = Overhead(disk_gib=capacity[EPHEMERAL_STORAGE] / GIB * _EVICTION_DISK_SHARE)
    assured = _less(capacity, eviction, overhead.most_reserved, overhead.margin, overhead.daemons)
    return NodeResources(capacity, _less(capacity, eviction, overhead.reserved), assured)


def local_storage_gib(machine: Machine) -> int:
    """Return the size of the local disks that hold the node's ephemeral storage, or 0 if the boot disk does."""
    return machine.ephemeral_gib or machine.local_ssds * LOCAL_SSD_GIB


def with_resources(resources: NodeResources, added: Amounts, memory_margin: int) -> NodeResources:
    """Return the node with more resources. The kubelet takes huge pages out of allocatable memory, not of capacity."""
    huge = sum(amount for name, amount in added.items() if is_huge_pages(name))

    def for_tasks(amounts: Amounts, margin: int = 0) -> Amounts:
        return {**amounts, MEMORY: max(0, amounts[MEMORY] - huge - margin), **added}

    return NodeResources(
        {**resources.capacity, **added}, for_tasks(resources.allocatable), for_tasks(resources.assured, memory_margin)
    )


def without_daemons(allocatable: Amounts, overhead: NodeOverhead) -> Amounts:
    """Return what the usual DaemonSets leave of these amounts."""
    return _less(allocatable, overhead.daemons)


def kernel_mib(machine: Machine) -> float:
    """Return the memory that the kernel takes: a linear fit to measured GKE nodes, which AKS nodes also match."""
    return 120 + machine.memory_mib / 60


def tiered(amount: float, tiers: Tiers) -> float:
    """Return the reserved part of the amount."""
    total = start = 0.0
    for end, share in tiers:
        total += max(0, min(amount, end) - start) * share
        start = end
    return total


def _less(amounts: Amounts, *parts: Overhead) -> dict[str, int]:
    taken = {
        CPU: int(sum(part.millicpus for part in parts)),
        MEMORY: ceil(sum(part.memory_mib for part in parts)) * MIB,
        EPHEMERAL_STORAGE: ceil(sum(part.disk_gib for part in parts) * 1024) * MIB,
        PODS: sum(part.pods for part in parts),
    }
    return {name: max(0, amount - taken[name]) for name, amount in amounts.items()}
