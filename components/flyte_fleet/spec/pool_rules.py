"""Rules for a pool's keys, other than those that choose its machine."""

from __future__ import annotations

from flyte_fleet import keys
from flyte_fleet.clouds.gcp import gke
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.findings import KeyPath
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.names import dns_label_problem
from flyte_fleet.kube.resources import GPU
from flyte_fleet.spec.cluster_rules import check_placement_keys
from flyte_fleet.spec.model import ClusterSpec, PoolSpec
from flyte_fleet.spec.validation import ErrorList

_NOT_ON_AUTOPILOT = (
    "min",
    "labels",
    "taints",
    "reservation",
    "protect",
    "existing",
    "overrides",
    "draining",
    "disk_gb",
)
_NOT_FOR_EXISTING = ("reservation", "overrides", "subnets", "node_identity")


def check_pool(
    name: str,
    pool: PoolSpec,
    hardware: Hardware | None,
    cluster: ClusterSpec,
    platform: Platform | None,
    faults: ErrorList,
) -> None:
    path = ("pools", name)
    _check_name(name, faults)
    if pool.max is not None and pool.min > pool.max:
        faults.add((*path, "min"), f"min ({pool.min}) is above max ({pool.max})", "Lower min, or raise max.")
    if pool.spot_for and not pool.spot and not faults.is_invalid(*path, "spot"):
        faults.add((*path, "spot_for"), "spot_for is set, but the pool is not spot", "Add `spot: true`, or remove it.")
    if pool.spot and pool.reservation:
        faults.add((*path, "reservation"), "spot nodes cannot use a reservation", "Remove `spot` or `reservation`.")
    _check_taints(path, pool, hardware, faults)
    if platform is None:
        return
    check_placement_keys(pool, path, cluster.location, platform, faults)
    if platform.kind == "gke-autopilot":
        _refuse(path, pool, _NOT_ON_AUTOPILOT, "on Autopilot, where a pool is only a PodTemplate", faults)
    elif pool.existing:
        _refuse(path, pool, _NOT_FOR_EXISTING, "on an existing pool, which is never changed", faults)
    else:
        _check_sizes(path, pool, platform, faults)
        _check_own_keys(path, pool, cluster, platform, faults)
        for at, message, fix in platform.overrides.problems(pool.overrides):
            faults.add((*path, "overrides", *at), message, fix)


def _check_name(name: str, faults: ErrorList) -> None:
    if problem := dns_label_problem(name):
        fix = "Rename it. The name becomes a label value and the name of a PodTemplate."
        faults.add(("pools", name), f"the pool's name {problem}", fix)
    elif name.startswith(keys.DOMAIN):
        faults.add(("pools", name), f"names that start with {keys.DOMAIN} are reserved", "Rename the pool.")


def _refuse(path: KeyPath, pool: PoolSpec, unusable: tuple[str, ...], why: str, faults: ErrorList) -> None:
    for key in unusable:
        if getattr(pool, key):
            faults.add((*path, key), f"{key} does nothing {why}", "Remove the key.")


def _check_sizes(path: KeyPath, pool: PoolSpec, platform: Platform, faults: ErrorList) -> None:
    if pool.max is None:
        faults.add((*path, "max"), "the pool has no max", "Add `max`, the most nodes that it may have.")
    elif pool.max > platform.most_nodes:
        message = f"a pool on {platform.title} holds at most {platform.most_nodes:,} nodes"
        faults.add((*path, "max"), message, "Lower max, or split the pool.")
    smallest, largest = platform.disk_range_gb
    if pool.disk_gb is not None and not smallest <= pool.disk_gb <= largest:
        message = f"a boot disk on {platform.title} is from {smallest} to {largest:,} GB"
        faults.add((*path, "disk_gb"), message, "Choose a size in that range.")


def _check_taints(path: KeyPath, pool: PoolSpec, hardware: Hardware | None, faults: ErrorList) -> None:
    seen: set[tuple[str, str]] = set()
    for position, taint in enumerate(pool.taints):
        at = (*path, "taints", position)
        if (taint.key, taint.effect) in seen:
            faults.add(at, f"two taints have the key {taint.key} and the effect {taint.effect}", "Keep one.")
        seen.add((taint.key, taint.effect))
        if taint.key == GPU and hardware and not hardware.card:
            faults.add(at, f"{GPU} is reserved for pools with GPUs", "Use another key for this taint.")


def _check_own_keys(path: KeyPath, pool: PoolSpec, cluster: ClusterSpec, platform: Platform, faults: ErrorList) -> None:
    def is_fleets(key: str) -> bool:
        return key.startswith(f"{keys.DOMAIN}/") or key in (cluster.accelerator_label, keys.PLUGIN_CONFIG)

    for key in pool.labels:
        if is_fleets(key) or platform.reserves(key):
            owner = "flyte-fleet" if is_fleets(key) else f"Kubernetes or {platform.title}"
            faults.add((*path, "labels", key), f"the label {key} is reserved for {owner}", "Remove it, or rename it.")
    for position, taint in enumerate(pool.taints):
        if is_fleets(taint.key) or taint.is_system_taint:
            owner = "flyte-fleet" if is_fleets(taint.key) else "Kubernetes"
            message = f"the taint key {taint.key} is reserved for {owner}"
            faults.add((*path, "taints", position), message, "Remove it, or rename it.")
    for at, message, fix in platform.declaration_problems(pool.labels, pool.taints):
        faults.add((*path, *at), message, fix)
    if pool.time_slices and cluster.accelerator_label == gke.ACCELERATOR_LABEL:
        message = f"{gke.ACCELERATOR_LABEL} names a shared card as it names a whole one, so tasks could not choose"
        faults.add((*path, "time_slices"), message, "Use an accelerator_label of your own, or remove time_slices.")
