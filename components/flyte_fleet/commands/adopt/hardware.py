"""Work out a pool's `machine`, `shape`, GPUs and disk from what its nodes report."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from math import ceil

from flyte_fleet.clouds.allocatable import NodeResources
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.cards import Card
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import SHARED_SUFFIX
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.resources import CPU, EPHEMERAL_STORAGE, GPU, MEMORY
from flyte_fleet.live.gpus import MODEL_LABELS, card_of, gpu_sharing, has_gpu, labelled_card, labelled_count, machine_of
from flyte_fleet.live.pools import LivePool

_UNKNOWN = "unknown"
_MAX_MEMORY_GIB = 2**16
# A node with less than this share of its machine type's CPUs or memory is described with a `shape`.
_MIN_SHARE = 0.8

Note = Callable[[str, str], None]


def smallest_node(live_pool: LivePool) -> Node:
    """Return the pool's smallest node, because routing may rely only on what every node has."""

    def size(node: Node) -> tuple[int, ...]:
        return node.capacity.get(CPU, 0), node.capacity.get(MEMORY, 0), -node.capacity.get(GPU, 0)

    return min(live_pool.nodes, key=size)


def hardware_keys(
    live_pool: LivePool, platform: Platform, minor: int, model_label: str | None, note: Note, lists_sizes: bool = False
) -> tuple[Json, Machine]:
    """Return the pool's hardware keys for the stack file, and the machine that they describe.

    With `lists_sizes`, the caller adds the larger machine types, unless the keys have a `shape`.
    """
    node = smallest_node(live_pool)
    name = machine_of(node) or _UNKNOWN
    known = platform.catalogue.find(name)
    same_type = [other for other in live_pool.nodes if machine_of(other) == machine_of(node)]
    advertised = max(other.capacity.get(GPU, 0) for other in same_type)
    card = _card(node, known, bool(advertised), model_label, note)
    sharing, gpus = _gpus(node, card, known, advertised, note) if card else ({}, 0)
    machine = replace(known, card=card, gpus=gpus) if known else platform.catalogue.guess(name, 1, 1, gpus, card)
    left_out: list[tuple[str, str]] = []
    declared: Json = {"machine": _machine_names(live_pool, machine, platform, lambda *said: left_out.append(said))}
    is_attached = bool(card and known and not known.card)
    if card and is_attached:
        declared |= {"accelerator": card.id, "gpus": gpus}
    sized = (
        machine
        if known and _matches_catalogue(node, machine, platform, minor)
        else _measured(node, machine, platform, minor)
    )
    offered = min(other.allocatable.get(MEMORY, 2**63) for other in live_pool.nodes)
    sized = _capped_to_allocatable(offered, sized, platform, minor)
    if known and sized != machine:
        note(f"its nodes offer less than {known.name} usually does, so their real size is in `shape`", "")
    if not known or sized != machine:
        machine = sized
        declared["shape"] = {"cpu": machine.vcpus, "memory": f"{machine.memory_mib // 1024}Gi"}
        declared["shape"] |= {"gpus": gpus, "accelerator": card.id} if card and not is_attached else {}
    if left_out and (not lists_sizes or "shape" in declared):
        note(*left_out[0])
    return declared | sharing | _disk(live_pool, machine, platform, minor), machine


def _card(node: Node, known: Machine | None, is_advertised: bool, model_label: str | None, note: Note) -> Card | None:
    """Return the node's GPU model, or a placeholder for one that the catalogue lacks."""
    if card := card_of(node, model_label):
        return card
    if known:
        if is_advertised or has_gpu(node, model_label) or labelled_card(node.labels, model_label):
            message = f"its GPUs were left out, because no label names a model that {known.name} can have"
            note(message, "Check the nodes' labels.")
        return None
    if not (is_advertised or has_gpu(node, model_label)):
        return None
    label = next(filter(None, (node.labels.get(key or "") for key in (model_label, *MODEL_LABELS))), "")
    if not label:
        note("no label names its GPU model", "Write the model in the pool's `shape.accelerator`.")
    device = label.removesuffix(SHARED_SUFFIX) or f"{_UNKNOWN}-gpu"
    return Card(device, device, device, 0, device)


def _gpus(node: Node, card: Card, known: Machine | None, advertised: int, note: Note) -> tuple[Json, int]:
    sharing = gpu_sharing(node.labels, card)
    shares = card.partitions.get(sharing.get("partition", ""), sharing.get("time_slices", 1))
    counts = (known.gpus if known else 0, advertised // shares, labelled_count(node.labels))
    gpus = next(filter(None, counts), min(known.attachable[card.id]) if known and not known.card else 1)
    if not advertised:
        note("its nodes advertise no GPU, so no GPU task can run there yet", "Make NVIDIA's device plugin run on them.")
    elif not sharing and advertised > gpus and advertised % gpus == 0:
        sharing = {"time_slices": advertised // gpus}
        message = f"its nodes have {gpus} physical GPUs and advertise {advertised}, so time-slicing is assumed"
        note(message, "If the GPUs use MIG, replace `time_slices` with `partition`.")
    return sharing, gpus


def _machine_names(live_pool: LivePool, machine: Machine, platform: Platform, note: Note) -> str | list[str]:
    others = sorted(
        {name for node in live_pool.nodes if (name := machine_of(node)) and name.lower() != machine.name.lower()}
    )

    def shape(one: Machine | None) -> object:
        return one and (one.vcpus, one.memory_mib, one.gpus, one.card, one.arch)

    if (
        others
        and platform.allows_several_machine_types
        and all(shape(platform.catalogue.find(name)) == shape(machine) for name in others)
    ):
        return sorted([machine.name, *others])
    if others:
        message = (
            f"its nodes have {len(others) + 1} machine types, and only the smallest, {machine.name}, is in the stack"
        )
        note(message, "To have the larger types checked too, split the pool by size.")
    return machine.name


def _resources(machine: Machine, platform: Platform, minor: int, disk_gb: int = 100) -> NodeResources:
    return platform.node_resources(machine, disk_gb, minor)


def _matches_catalogue(node: Node, machine: Machine, platform: Platform, minor: int) -> bool:
    """Return whether the node is about as large as the catalogue says. It may not be if hyperthreading is off.

    CPUs are rounded up because a listing without a capacity gives the allocatable amount instead.
    """
    expected = _resources(machine, platform, minor).capacity
    has_cpus = ceil(node.capacity.get(CPU, expected[CPU]) / 1000) >= machine.vcpus * _MIN_SHARE
    return has_cpus and node.capacity.get(MEMORY, expected[MEMORY]) >= expected[MEMORY] * _MIN_SHARE


def _measured(node: Node, machine: Machine, platform: Platform, minor: int) -> Machine:
    def sized(gib: int) -> Machine:
        return replace(machine, vcpus=max(1, ceil(node.capacity.get(CPU, 0) / 1000)), memory_mib=gib * 1024)

    def seen(gib: int) -> int:
        return _resources(sized(gib), platform, minor).capacity[MEMORY]

    return sized(_nearest(range(1, _MAX_MEMORY_GIB), seen, node.capacity.get(MEMORY, 0)))


def _capped_to_allocatable(offered: int, machine: Machine, platform: Platform, minor: int) -> Machine:
    """Return the machine, with its memory lowered if routing would otherwise expect more than the nodes offer."""

    def assured(mib: int) -> int:
        return _resources(replace(machine, memory_mib=mib), platform, minor).assured[MEMORY]

    if assured(machine.memory_mib) <= offered:
        return machine
    gib = bisect_left(range(1024, machine.memory_mib, 1024), offered + 1, key=assured)
    return replace(machine, memory_mib=max(gib, 1) * 1024)


def _disk(live_pool: LivePool, machine: Machine, platform: Platform, minor: int) -> Json:
    """Return the `disk_gb` that matches the nodes' capacity, lowered if routing would expect more than they offer."""
    sizes = [
        (node.capacity[EPHEMERAL_STORAGE], node.allocatable[EPHEMERAL_STORAGE])
        for node in live_pool.nodes
        if node.capacity.get(EPHEMERAL_STORAGE) and node.allocatable.get(EPHEMERAL_STORAGE)
    ]
    if not sizes:
        return {}
    capacity, allocatable = map(min, zip(*sizes, strict=True))

    def resources(disk_gb: int) -> NodeResources:
        return _resources(machine, platform, minor, disk_gb)

    disks = range(1, platform.disk_range_gb[1] + 1)
    nearest = _nearest(disks, lambda size: resources(size).capacity[EPHEMERAL_STORAGE], capacity)
    safe = bisect_left(disks, allocatable + 1, key=lambda size: resources(size).assured[EPHEMERAL_STORAGE])
    return {"disk_gb": max(1, min(nearest, safe))}


def _nearest(sizes: range, measure: Callable[[int], int], wanted: int) -> int:
    at = bisect_left(sizes, wanted, key=measure)
    return min(sizes[max(at - 1, 0) : at + 1], key=lambda size: abs(measure(size) - wanted))
