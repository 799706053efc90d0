"""Reading and checking a pool's `fabric`, `capacity_block`, `flex_start`, `local_ssd`, `fast_pull`, `node_version`."""

from __future__ import annotations

from dataclasses import replace

from flyte_fleet.clouds.capacity import KEYS, PoolRequest
from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.findings import listed
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.spec.pool_rules import PoolEntry

# On an existing pool these say what its nodes already have. The others could only change the pool.
DESCRIBING_KEYS = ("fabric", "flex_start", "local_ssd")
_SUGGESTIONS = 5
# Kubernetes' version skew policy.
_MOST_MINORS_BEHIND = 3


def with_capacity_keys(entry: PoolEntry, hardware: Hardware) -> Hardware:
    """Return the hardware with each key that the cloud serves for it. `check_capacity_keys` refuses the rest."""
    spec, rules = entry.spec, entry.platform.capacity
    served = {key for key in KEYS if getattr(spec, key) and not _refusal(entry, key, hardware)}
    return replace(
        hardware,
        machines=tuple(map(rules.with_local_ssd, hardware.machines)) if "local_ssd" in served else hardware.machines,
        fabric="fabric" in served,
        capacity_block="capacity_block" in served,
        flex_start="flex_start" in served,
        local_ssd="local_ssd" in served,
        fast_pull="fast_pull" in served,
        node_minor=spec.node_version if "node_version" in served else None,
    )


def check_capacity_keys(entry: PoolEntry, hardware: Hardware | None) -> None:
    """Refuse each key that the cloud, the provisioner or a machine cannot serve, and each that clashes with another."""
    spec, rules = entry.spec, entry.platform.capacity
    wanted = [key for key in KEYS if getattr(spec, key)]
    for key in wanted:
        if refusal := _refusal(entry, key, hardware):
            entry.add_error((key,), *refusal)
            continue
        _check_clashes(entry, key)
        if hardware and not spec.existing and rules.needs_one_zone(key):
            _check_one_zone(entry, key, hardware)
    if not (wanted and hardware):
        return
    if hardware.fabric:
        _check_same_fabric(entry, hardware)
    _check_node_version(entry, hardware)
    request = PoolRequest(
        hardware=hardware,
        provisioner=None if spec.existing else spec.provisioner,
        min=spec.min,
        has_reservation=spec.reservation is not None,
        capacity_block=spec.capacity_block if isinstance(spec.capacity_block, str) else None,
        cluster_minor=entry.cluster.minor,
        location=entry.cluster.location,
        overrides=spec.overrides,
        has_disk_gb=spec.disk_gb is not None,
    )
    for path, message, fix in rules.problems(request):
        entry.add_error(path, message, fix)


def _refusal(entry: PoolEntry, key: str, hardware: Hardware | None) -> tuple[str, str] | None:
    """Return the message and the fix if the key cannot be served here."""
    spec, platform, rules = entry.spec, entry.platform, entry.platform.capacity
    reason = f": {rules.reasons[key]}" if key in rules.reasons else ""
    if key not in rules.served:
        others = [other.title for other in PLATFORMS.values() if key in other.capacity.served]
        where = f" It works on {listed(others)}." if others else ""
        return f"{key} does nothing on {platform.title}{reason}", f"Remove the key.{where}"
    if spec.existing and key not in DESCRIBING_KEYS:
        return f"{key} does nothing on an existing pool, which is never changed", "Remove the key."
    if not spec.existing and spec.provisioner not in rules.served[key]:
        message = f"{key} does nothing with `provisioner: {spec.provisioner}` on {platform.title}{reason}"
        return message, f"Remove the key, or write `provisioner: {rules.served[key][0]}`."
    for machine in hardware.machines if hardware else ():
        if problem := rules.machine_problem(key, machine):
            able = _able_machines(entry, key, machine)
            noun, names = "a machine", [other.name for other in able]
            if platform.makes_node_per_pod and not spec.machine:
                noun, names = "an accelerator", [other.card.accelerator for other in able if other.card]
            names = list(dict.fromkeys(names))[:_SUGGESTIONS]
            choose = f", or choose {noun} such as {listed(names, last='or')}" if names else ""
            return problem, f"Remove `{key}`{choose}."
    return None


def _able_machines(entry: PoolEntry, key: str, wanted: Machine) -> list[Machine]:
    """Return the machines that serve the key, those most like this one first: by their GPU, and then by their size."""
    catalogue, rules = entry.platform.catalogue, entry.platform.capacity

    def distance(other: Machine) -> tuple[object, ...]:
        unlike = (bool(other.card) != bool(wanted.card), other.card != wanted.card, other.arch != wanted.arch)
        size = (abs(other.gpus - wanted.gpus), abs(other.vcpus - wanted.vcpus))
        return *unlike, *size, abs(other.memory_mib - wanted.memory_mib), other.name[:2] != wanted.name[:2]

    machines = filter(None, map(catalogue.find, catalogue.names()))
    able = [machine for machine in machines if not (machine.retired or rules.machine_problem(key, machine))]
    return sorted(able, key=distance)


def _check_clashes(entry: PoolEntry, key: str) -> None:
    spec = entry.spec
    for other in ("spot", "reservation") if key in ("capacity_block", "flex_start") else ():
        if getattr(spec, other):
            message = f"{key} and {other} are two ways to get machines, and a pool has one"
            entry.add_error((key,), message, f"Remove `{other}` or `{key}`, or make a pool for each.")
    for other in ("partition", "time_slices") if key == "fabric" else ():
        if getattr(spec, other):
            message = f"a task that uses the fabric takes whole GPUs, and {other} divides them"
            entry.add_error((key,), message, f"Remove `{other}` or `fabric`, or make a pool for each.")


def _check_one_zone(entry: PoolEntry, key: str, hardware: Hardware) -> None:
    subnets = (entry.spec.subnets or entry.cluster.subnets) if entry.platform.has_zonal_subnets else None
    has_one_subnet = isinstance(subnets, tuple) and len(subnets) == 1
    if len(hardware.zones) == 1 or (has_one_subnet and not hardware.zones) or entry.is_invalid("zones"):
        return
    has = f"is in {len(hardware.zones)}" if hardware.zones else "names none"
    example = hardware.zones[0] if hardware.zones else entry.platform.zone_example
    which = "the block's zone" if key == "capacity_block" else "one zone"
    message = f"with {key}, all of a pool's nodes must be in one zone, and this pool {has}"
    entry.add_error((key,), message, f"Set the pool's `zones` to {which}, such as `zones: [{example}]`.")


def _check_node_version(entry: PoolEntry, hardware: Hardware) -> None:
    nodes, cluster = hardware.node_minor, entry.cluster.minor
    if not (nodes and cluster):
        return
    both, fix = f"node_version is 1.{nodes} and cluster.version is 1.{cluster}", f'`node_version: "1.{cluster}"`'
    if nodes > cluster:
        message = f"{both}, and a node must not be newer than its cluster"
        entry.add_error(("node_version",), message, f"Upgrade the cluster first, or write {fix}.")
    elif cluster - nodes > _MOST_MINORS_BEHIND:
        message = f"{both}, and a node may be at most {_MOST_MINORS_BEHIND} minor versions behind its cluster"
        entry.add_error(("node_version",), message, f"Upgrade the nodes before the cluster, or write {fix}.")


def _check_same_fabric(entry: PoolEntry, hardware: Hardware) -> None:
    """Refuse a list of machines whose devices differ, since the pool has one PodTemplate and one set of interfaces."""
    rules, first = entry.platform.capacity, hardware.machine
    fabric = rules.fabric(first, hardware)
    # Huge pages may differ. Only a node group's tasks ask for them, and its machines have one size.
    unlike = (other for other in hardware.machines if rules.fabric(other, hardware).devices != fabric.devices)
    if other := next(unlike, None):
        message = f"{first.name} and {other.name} have different numbers of {fabric.name} interfaces"
        entry.add_error(("fabric",), message, "Make a pool for each, or remove `fabric`.")
