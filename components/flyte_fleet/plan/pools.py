"""The steps that provisioners share to plan one pool. A pool's plan depends only on that pool and its cluster."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, product

from flyte_fleet import keys
from flyte_fleet.clouds import listing
from flyte_fleet.clouds.allocatable import NodeResources
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube import names
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.resources import GPU, Amounts
from flyte_fleet.kube.taints import Taint
from flyte_fleet.placement.installation import PoolTraits
from flyte_fleet.plan.node_keys import gpu_keys
from flyte_fleet.plan.planned import NodeSize, PlannedPool
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.model import PoolSpec


def build_pool(
    name: str,
    declaration: Declaration,
    sizes: Sequence[NodeSize],
    selector: Mapping[str, str],
    labels: Mapping[str, str],
    taints: tuple[Taint, ...],
) -> PlannedPool:
    """Return the pool with its nodes, and the traits of a pool that has its own nodes and that the fleet controls."""
    spec, cluster = declaration.spec.pools[name], declaration.spec.cluster
    nodes = [node for size in sizes for node in _nodes(size, declaration)]
    # The first node stands for the pool in nodes.yaml. A pool's name has no dot, so the others clash with no pool.
    nodes = [_named(node, f"{name}.{position}" if position else name) for position, node in enumerate(nodes)]
    return PlannedPool(
        name=name,
        spec=spec,
        hardware=declaration.hardware[name],
        traits=_traits(name, sizes[0], declaration),
        subnets=spec.subnets or cluster.subnets,
        node_identity=spec.node_identity or cluster.node_identity,
        labels=dict(sorted(labels.items())),
        taints=taints,
        selector=selector,
        sizes=tuple(sizes),
        nodes=tuple(nodes),
    )


def node_size(
    hardware: Hardware, labels: Mapping[str, str], taints: tuple[Taint, ...], declaration: Declaration
) -> NodeSize:
    """Return a size whose resources are those that every one of the hardware's machine types has."""
    platform, minor = declaration.platform, declaration.kubernetes_minor
    each = [platform.pool_resources(hardware, machine, minor) for machine in hardware.machines]
    gpus = {GPU: hardware.advertised_gpus} if hardware.card else {}

    def least(amounts: Sequence[Amounts]) -> Amounts:
        return {name: min(other.get(name, 0) for other in amounts) for name in amounts[0]} | gpus

    resources = NodeResources(
        least([one.capacity for one in each]),
        least([one.allocatable for one in each]),
        least([one.assured for one in each]),
    )
    return NodeSize(hardware, labels, taints, resources)


def node_sizes(
    hardware: Hardware, labels: Mapping[str, str], taints: tuple[Taint, ...], declaration: Declaration
) -> list[NodeSize]:
    """Return each size of a pool whose machine types may differ in size. They are listed with the largest first."""
    return [
        node_size(replace(hardware, machines=tuple(alike), gpus=size.gpus), labels, taints, declaration)
        for size, alike in groupby(hardware.machines, lambda machine: machine.size)
    ]


def without_clashes(taints: Iterable[Taint], automatic: Iterable[Taint]) -> tuple[Taint, ...]:
    """Drop each taint whose key and effect the cloud sets by itself, since a node has only one such taint."""
    taken = {(taint.key, taint.effect) for taint in automatic}
    return tuple(taint for taint in taints if (taint.key, taint.effect) not in taken)


def fleet_labels_and_taints(name: str, declaration: Declaration) -> tuple[dict[str, str], tuple[Taint, ...]]:
    """Return the labels and taints that route tasks to a pool that the fleet creates, followed by the user's own."""
    spec, hardware, platform = declaration.spec.pools[name], declaration.hardware[name], declaration.platform
    labels = {keys.ROLE: keys.ROLE_TAINT.value, keys.POOL: name} | platform.expected_labels(hardware)
    taints = [keys.ROLE_TAINT]
    if hardware.device:
        if not any(taint.key == GPU and taint.repels for taint in spec.taints):
            taints.append(keys.GPU_TAINT)
        automatic = platform.automatic_labels(hardware)
        for key, value in zip(gpu_keys(declaration), (hardware.device, hardware.partition), strict=True):
            if value:
                taints.append(Taint(key, automatic.get(key, value)))
                labels |= {} if key in automatic else {key: value}
        if not platform.brings_device_plugin(hardware) and (mode := plugin_mode(hardware)):
            labels[keys.PLUGIN_CONFIG] = mode
    if hardware.spot:
        labels[keys.CAPACITY] = keys.SPOT_TAINT.value
        taints += [] if spec.spot_for == "all" else [keys.SPOT_TAINT]
    if spec.opt_in:
        taints.append(Taint(keys.OPT_IN, name))
    if _closed_by(spec):
        taints.append(keys.DRAINING_TAINT)
    return labels | spec.labels, (*taints, *sorted(spec.taints))


def plugin_mode(hardware: Hardware) -> str | None:
    """Return the name of the device plugin config that the pool needs, or None for the default one."""
    return "mig" if hardware.partition else f"time-slices-{hardware.time_slices}" if hardware.time_slices else None


def stand_in(pool: PlannedPool, declaration: Declaration) -> Node:
    """Return the one Node that stands for the pool in nodes.yaml."""
    annotations: dict[str, str] = {listing.KIND_ANNOTATION: declaration.platform.kind}
    if zones := sorted({node.labels[names.ZONE_LABEL] for node in pool.nodes if names.ZONE_LABEL in node.labels}):
        annotations[listing.ZONES_ANNOTATION] = ",".join(zones)
    minor = pool.hardware.node_minor or declaration.kubernetes_minor
    return replace(pool.nodes[0], annotations=annotations, kubelet_version=f"v1.{minor}.0")


def zone_count(pool: PlannedPool) -> int:
    """Return how many zones the stack gives the pool, counting a subnet as a zone, or 0 if it does not say."""
    return len(pool.hardware.zones) or (len(pool.subnets) if isinstance(pool.subnets, tuple) else 0)


def _closed_by(spec: PoolSpec) -> str | None:
    return "draining: true" if spec.draining else "max: 0" if spec.max == 0 else None


def _nodes(size: NodeSize, declaration: Declaration) -> list[Node]:
    location, hardware, resources = declaration.spec.cluster.location, size.hardware, size.resources
    labels = {
        names.OS_LABEL: "linux",
        names.ARCH_LABEL: hardware.machine.arch,
        **({names.REGION_LABEL: declaration.platform.region_of(location)} if location else {}),
        **size.labels,
    }
    zones = [{names.ZONE_LABEL: declaration.platform.zone_label(location, zone)} for zone in hardware.zones]
    types = [{names.INSTANCE_TYPE_LABEL: machine.name} for machine in hardware.machines]
    return [
        Node("", machine | labels | zone, size.taints, resources.allocatable, resources.capacity)
        for machine, zone in product(types, zones or [{}])
    ]


def _named(node: Node, name: str) -> Node:
    return replace(node, name=name, labels={**node.labels, names.HOSTNAME_LABEL: name[-63:].lstrip("-.")})


def _traits(name: str, size: NodeSize, declaration: Declaration) -> PoolTraits:
    spec, platform, hardware = declaration.spec.pools[name], declaration.platform, size.hardware
    # A subnet that is not known until the update equals only itself.
    subnets = (spec.subnets or declaration.spec.cluster.subnets) if platform.has_zonal_subnets else None
    places = product(hardware.zones or (None,), subnets if isinstance(subnets, tuple) else (subnets,))
    return PoolTraits(
        name=name,
        accelerator=hardware.accelerator,
        partition=hardware.partition,
        time_slices=hardware.time_slices,
        gpus=hardware.advertised_gpus,
        vcpus=hardware.machine.vcpus,
        memory_mib=hardware.machine.memory_mib,
        arch=hardware.machine.arch,
        assured=size.resources.assured,
        places=frozenset(places),
        spot=hardware.spot,
        interruptible_only=hardware.spot and spec.spot_for != "all",
        opt_in=spec.opt_in,
        allows_small_tasks=spec.small_tasks == "allow",
        closed_by=_closed_by(spec),
        starts_empty=spec.min == 0,
        needs_device_plugin=bool(hardware.card)
        and declaration.spec.cluster.device_plugin == "managed"
        and not platform.brings_device_plugin(hardware),
        fabric=platform.capacity.fabric(hardware.machine, hardware).name if hardware.fabric else None,
        where=declaration.source.where("pools", name),
    )
