"""What a node of each cloud has left for tasks. docs/machines.md gives the sources."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, inf

from flyte_fleet.hardware.machine import Cloud, Machine
from flyte_fleet.kube.quantity import GIB, MIB
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, MEMORY, PODS, Amounts

# The kubelet's own default, and GKE's. On AKS the default follows the cluster's network plugin.
DEFAULT_MAX_PODS = 110

_EVICTION_MIB = 100
_EVICTION_DISK_SHARE = 0.1

# Each step is an upper end, and the share reserved of what lies between it and the step before.
_Steps = Sequence[tuple[float, float]]
_CPU_STEPS: _Steps = ((1000, 0.06), (2000, 0.01), (4000, 0.005), (inf, 0.0025))
_AKS_CPU_STEPS: _Steps = ((1000, 0.06), (2000, 0.04), (4000, 0.02), (inf, 0.01))
# In gigabytes, which GKE takes to be 1000 MiB and AKS 1024.
_MEMORY_STEPS: _Steps = ((4, 0.25), (8, 0.2), (16, 0.1), (128, 0.06), (inf, 0.02))

_SHARED_CORE = ("e2-micro", "e2-small", "e2-medium")
_LOCAL_SSD_GIB = 375


@dataclass(frozen=True)
class NodeResources:
    capacity: Amounts
    # The best estimate of what the kubelet registers.
    allocatable: Amounts
    # A lower bound of what one task can get on a node that runs only DaemonSets.
    assured: Amounts


@dataclass(frozen=True)
class _Cut:
    """A part of a node that tasks do not get."""

    millicpus: float = 0
    memory_mib: float = 0
    disk_gib: float = 0
    pods: int = 0


@dataclass(frozen=True)
class _Rules:
    max_pods: int
    # Taken by the firmware, the kernel and the file system before the kubelet counts.
    unseen: _Cut
    # The kubelet's reserve and its threshold for evicting on memory: as expected, and at the worst settings.
    reserved: _Cut
    most_reserved: _Cut
    # How much more than `unseen` some images and machine families lose.
    doubt: _Cut
    # Requests of the cloud's usual DaemonSets, and of a few agents of the user's.
    daemons: _Cut


def node_resources(cloud: Cloud, machine: Machine, disk_gb: int, minor: int) -> NodeResources:
    """`minor` is 36 for Kubernetes 1.36. All three clouds sell disks by the GiB, whatever they call it."""
    rules = {"gcp": _gke, "aws": _eks, "azure": _aks}[cloud](machine, disk_gb, minor)
    advertised = {
        CPU: machine.vcpus * 1000,
        MEMORY: machine.memory_mib * MIB,
        EPHEMERAL_STORAGE: (machine.local_ssds * _LOCAL_SSD_GIB or disk_gb) * GIB,
        PODS: rules.max_pods,
    }
    capacity = _less(advertised, rules.unseen)
    eviction = _Cut(disk_gib=capacity[EPHEMERAL_STORAGE] / GIB * _EVICTION_DISK_SHARE)
    assured = _less(capacity, eviction, rules.most_reserved, rules.doubt, rules.daemons)
    return NodeResources(capacity, _less(capacity, eviction, rules.reserved), assured)


def _gke(machine: Machine, disk_gb: int, minor: int) -> _Rules:
    cpu = 1060 if machine.name in _SHARED_CORE else _stepped(machine.vcpus * 1000, _CPU_STEPS)
    memory = max(255, _stepped(machine.memory_mib / 1000, _MEMORY_STEPS) * 1000)
    disk, most_disk = min(disk_gb // 2, 6 + disk_gb * 35 // 100, 100), min(disk_gb / 2, 6 + disk_gb * 0.35, 100)
    file_system = 4.18 + disk_gb * 0.01563
    if ssds := machine.local_ssds:
        disk_gb = ssds * _LOCAL_SSD_GIB
        most_disk = disk = min(25 + 25 * ssds, 100)
        # Lines through Google's measurements. Above eight SSDs, the file system takes half the share.
        file_system = 1.1 + 6.02 * ssds if ssds <= 8 else 1.1 + 3.085 * ssds
    reserved = _Cut(cpu, memory + _EVICTION_MIB, disk)
    if minor >= 37:
        capped_cpu = cpu if machine.name in _SHARED_CORE else min(cpu, 1000)
        reserved = _Cut(capped_cpu, min(memory, 15 * DEFAULT_MAX_PODS + 500) + _EVICTION_MIB, disk)
    return _Rules(
        max_pods=DEFAULT_MAX_PODS,
        unseen=_Cut(memory_mib=_kernel_mib(machine), disk_gib=file_system),
        reserved=reserved,
        # A pool made before 1.37 keeps the larger reserve when it is upgraded. Over 110 pods a node adds 400m,
        # and image streaming 4%.
        most_reserved=_Cut(cpu + 400, memory * 1.04 + _EVICTION_MIB, most_disk),
        # Ubuntu's file system takes twice the share of a disk that Container-Optimized OS's does.
        doubt=_Cut(memory_mib=machine.memory_mib * 0.0025, disk_gib=disk_gb * 0.016),
        daemons=_Cut(500, 1536, 1, 15),
    )


def _eks(machine: Machine, disk_gb: int, minor: int) -> _Rules:
    # A managed group caps the pods, but the image sizes its reserve by what the network interfaces allow.
    cap = DEFAULT_MAX_PODS if machine.vcpus <= 30 else 250
    by_interfaces = machine.max_pods or cap
    cpu = _stepped(machine.vcpus * 1000, _CPU_STEPS)
    unseen_mib = 200 + machine.memory_mib * 0.03
    return _Rules(
        max_pods=min(by_interfaces, cap),
        unseen=_Cut(memory_mib=unseen_mib, disk_gib=0.075),
        reserved=_Cut(cpu, 255 + 11 * by_interfaces + _EVICTION_MIB, 1),
        # With prefix delegation even a small machine runs as many pods as the cap.
        most_reserved=_Cut(cpu, 255 + 11 * max(by_interfaces, cap) + _EVICTION_MIB, 1),
        # Up to the 7.5% that Karpenter allows for any instance type.
        doubt=_Cut(memory_mib=max(0, machine.memory_mib * 0.075 - unseen_mib), disk_gib=disk_gb * 0.02),
        daemons=_Cut(700, 1024, 1, 8),
    )


def _aks(machine: Machine, disk_gb: int, minor: int) -> _Rules:
    def reserved(max_pods: int) -> _Cut:
        memory = min(20 * max_pods + 50, machine.memory_mib / 4) + _EVICTION_MIB
        if minor < 29:
            memory = _stepped(machine.memory_mib / 1024, _MEMORY_STEPS) * 1024 + 750
        return _Cut(_stepped(machine.vcpus * 1000, _AKS_CPU_STEPS), memory)

    return _Rules(
        max_pods=DEFAULT_MAX_PODS,
        unseen=_Cut(memory_mib=_kernel_mib(machine), disk_gib=0.18 + disk_gb * 0.0309),
        reserved=reserved(DEFAULT_MAX_PODS),
        most_reserved=reserved(250),
        doubt=_Cut(memory_mib=machine.memory_mib * 0.02, disk_gib=1 + disk_gb * 0.01),
        daemons=_Cut(850, 1792, 1, 15),
    )


def _kernel_mib(machine: Machine) -> float:
    """A line through Google's measurements of GKE nodes. Real AKS nodes lie on it too."""
    return 120 + machine.memory_mib / 60


def _stepped(amount: float, steps: _Steps) -> float:
    total = start = 0.0
    for end, share in steps:
        total += max(0, min(amount, end) - start) * share
        start = end
    return total


def _less(amounts: Amounts, *cuts: _Cut) -> dict[str, int]:
    taken = {
        CPU: int(sum(cut.millicpus for cut in cuts)),
        MEMORY: ceil(sum(cut.memory_mib for cut in cuts)) * MIB,
        EPHEMERAL_STORAGE: ceil(sum(cut.disk_gib for cut in cuts) * 1024) * MIB,
        PODS: sum(cut.pods for cut in cuts),
    }
    return {name: max(0, amount - taken[name]) for name, amount in amounts.items()}
