"""Add `fabric` and `local_ssd` to an imported pool, or note why its keys cannot have them."""

from __future__ import annotations

from pathlib import Path

from flyte_fleet.clouds.platform import Platform
from flyte_fleet.commands.adopt.hardware import Note
from flyte_fleet.documents.document import Document, Json
from flyte_fleet.findings import FleetError
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.resources import is_huge_pages
from flyte_fleet.live.classification import is_ready
from flyte_fleet.live.pools import LivePool
from flyte_fleet.spec.reading import declare

# No rule for a pool's keys depends on Flyte's version.
_ANY_FLYTE = {"version": "1.16.8"}


def with_local_ssd(pool: Json, platform: Platform, minor: int, note: Note) -> Json:
    """Return the keys of a pool whose node class puts ephemeral storage on local disks."""
    # The disk that the nodes report is then the local one, and tasks do not use the boot disk.
    changed = {key: value for key, value in pool.items() if key != "disk_gb"} | {"local_ssd": True}
    if cause := _refusal(changed, "local_ssd", platform, minor):
        message = f"its node class uses a machine's local disks, but `local_ssd` is left out, because {cause}"
        note(message, "To have those disks counted, give the machine types that have them a NodePool of their own.")
        return pool
    return changed


def with_fabric(
    pool: Json, live_pool: LivePool, hardware: Hardware, platform: Platform, minor: int, note: Note
) -> Json:
    """Return the pool's keys, with `fabric` if each of its nodes advertises all of the machine's network devices."""
    rules, machine = platform.capacity, hardware.machine
    if "fabric" not in rules.served or rules.machine_problem("fabric", machine):
        return pool
    fabric, nodes = rules.fabric(machine, hardware), list(filter(is_ready, live_pool.nodes))
    counts = [(node.allocatable.get(name, 0), wanted) for node in nodes for name, wanted in fabric.devices.items()]
    if not any(count for count, _ in counts):
        return pool
    changed = pool | {"fabric": True}
    cause = _refusal(changed, "fabric", platform, minor)
    if any(not node.allocatable.get(name) for node in nodes for name in filter(is_huge_pages, fabric.node_resources)):
        cause = "they set aside no huge pages, so `check` would count too little memory"
    if any(count < wanted for count, wanted in counts):
        cause = f"some have fewer interfaces than {machine.name} can have"
    if cause:
        message = f"its nodes advertise {fabric.name}, but `fabric` is left out, because {cause}"
        note(message, f"Tasks that use {fabric.name} there need a PodTemplate of your own.")
        return pool
    return changed


def _refusal(pool: Json, key: str, platform: Platform, minor: int) -> str | None:
    """Return the error that `check` would give for this key of the pool, if any."""
    cluster = {"kind": platform.kind, "version": f"1.{minor}"}
    try:
        declare(Document({"deploy": "none", "cluster": cluster, "pools": {"p": pool}, "flyte": _ANY_FLYTE}), Path())
    except FleetError as error:
        return next((found.message for found in error.findings if found.where.path == ("pools", "p", key)), None)
    return None
