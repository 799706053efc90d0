"""Compute Engine's quotas, which count GPUs by model, CPUs by series, and gigabytes of disk."""

from __future__ import annotations

from flyte_fleet.clouds.allocatable import LOCAL_SSD_GIB
from flyte_fleet.clouds.gcp.catalogue import GceCatalogue
from flyte_fleet.clouds.quota import Quota
from flyte_fleet.hardware.cards import Card
from flyte_fleet.hardware.machine import Machine

# Older cards and series each have a metric. Newer ones share one, and are told apart by a dimension.
_CARDS_WITH_A_METRIC = ("P4", "P100", "V100", "T4", "L4", "A100", "A100_80GB")
_SERIES_WITH_A_METRIC = ("C2", "C2D", "C3", "M1", "M2", "M3", "N2", "N2D", "T2A", "T2D")
_SERIES_UNDER_CPUS = ("E2", "N1", "CUSTOM")
_CATALOGUE = GceCatalogue()


def quota_use(machine: Machine, spot: bool, disk_gb: int) -> dict[Quota, int]:
    series, use = machine.name.partition("-")[0].upper(), {}
    if machine.card:
        use = {Quota(name, "GPUs"): machine.gpus for name in (_gpu_metric(machine.card, spot), "GPUS_ALL_REGIONS")}
    # Spot nodes use the ordinary CPU quota until a project is granted PREEMPTIBLE_CPUS.
    if series in _SERIES_UNDER_CPUS:
        use[Quota("CPUS", "CPUs")] = machine.vcpus
    elif series in _SERIES_WITH_A_METRIC:
        use[Quota(f"{series}_CPUS", "CPUs")] = machine.vcpus
    elif not machine.card:
        use[Quota(f"CPUS_PER_VM_FAMILY: {series}", "CPUs")] = machine.vcpus
    listed = _CATALOGUE.find(machine.name)
    if (added := machine.local_ssds - (listed.local_ssds if listed else 0)) > 0:
        family = series.replace("CUSTOM", "N1")
        use[Quota(f"LOCAL_SSD_TOTAL_GB_PER_VM_FAMILY: {family}", "GB")] = added * LOCAL_SSD_GIB
    disks = "HDB_TOTAL_GB" if machine.disk_type == "hyperdisk-balanced" else "SSD_TOTAL_GB"
    return use | {Quota(disks, "GB"): disk_gb}


def _gpu_metric(card: Card, spot: bool) -> str:
    if spot:
        return f"PREEMPTIBLE_NVIDIA_{card.id}_GPUS"
    return f"NVIDIA_{card.id}_GPUS" if card.id in _CARDS_WITH_A_METRIC else f"GPUS_PER_GPU_FAMILY: NVIDIA_{card.id}"
