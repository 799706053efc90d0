"""One pool's labels, taints and nodes. They depend on that pool and its cluster alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from flyte_fleet import keys
from flyte_fleet.clouds import listing
from flyte_fleet.clouds.gcp import autopilot, gke
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube import names
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.resources import GPU, Amounts
from flyte_fleet.kube.taints import Taint
from flyte_fleet.placement.installation import Place, PoolTraits
from flyte_fleet.plan.cloud_identity import cloud_name, naming_fields
from flyte_fleet.plan.node_keys import gpu_keys
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.spec.cluster_rules import region_of
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.fields import Deferred, deferred_paths
from flyte_fleet.spec.model import PoolSpec

# On Autopilot, a node with one of these is made only for a pod that selects it, which a taint stands for.
_AUTOPILOT_SEPARATES = (gke.ACCELERATOR_LABEL, gke.PARTITION_LABEL, gke.SHARING_LABEL, gke.SPOT_LABEL, keys.OPT_IN)


class _Marks(NamedTuple):
    labels: dict[str, str]
    taints: tuple[Taint, ...]


class Offer(NamedTuple):
    capacity: Amounts
    allocatable: Amounts
    assured: Amounts


def plan_pool(name: str, declaration: Declaration) -> PlannedPool:
    spec, hardware, platform = declaration.spec.pools[name], declaration.hardware[name], declaration.platform
    cluster = declaration.spec.cluster
    subnets = spec.subnets or cluster.subnets
    if platform.kind == "gke-autopilot":
        declared = _Marks({}, ())
        selector = autopilot_selector(name, spec, hardware)
        sizes = [(size, _autopilot_marks(name, spec, size)) for size in autopilot_sizes(hardware)]
    else:
        declared = _Marks(dict(spec.labels), tuple(spec.taints)) if spec.existing else _declared(name, declaration)
        automatic = platform.automatic_taints(hardware, bool(spec.existing))
        taken = {(taint.key, taint.effect) for taint in automatic}
        declared = declared._replace(taints=tuple(t for t in declared.taints if (t.key, t.effect) not in taken))
        # The nodes of Karpenter and eksctl name their pool in a label of their own, and lack the cloud's.
        makers = (key for key in listing.POOL_LABELS if spec.existing and spec.labels.get(key) == spec.existing)
        pool_label = next(makers, platform.pool_label)
        by_cloud = platform.automatic_labels(hardware) if pool_label == platform.pool_label else {}
        labels = by_cloud | {pool_label: spec.existing or name} | declared.labels
        selector = {keys.POOL: name} if labels.get(keys.POOL) == name else {pool_label: labels[pool_label]}
        sizes = [(hardware, _Marks(labels, declared.taints + automatic))]
    nodes = [node for size, marks in sizes for node in _nodes(size, marks, declaration)]
    # The first stands for the pool in nodes.yaml. A pool's name has no dot, so the others clash with none.
    nodes = [_named(node, f"{name}.{position}" if position else name) for position, node in enumerate(nodes)]
    is_made_here = not spec.existing and platform.kind != "gke-autopilot"
    pool = PlannedPool(
        name=name,
        spec=spec,
        hardware=hardware,
        traits=_traits(name, sizes[0][0], subnets, declaration),
        subnets=subnets,
        node_identity=spec.node_identity or cluster.node_identity,
        labels=dict(sorted(declared.labels.items())),
        taints=declared.taints + (platform.restated_taints(hardware) if is_made_here else ()),
        autoscaler_tags=dict(sorted(platform.autoscaler_tags(*declared, nodes[0]).items())) if is_made_here else {},
        selector=selector,
        nodes=tuple(nodes),
    )
    return _under_its_cloud_name(pool, declaration) if is_made_here else pool


def _under_its_cloud_name(pool: PlannedPool, declaration: Declaration) -> PlannedPool:
    """The cloud's label holds the name with its hash, so a selector for the bare name has to fail here too."""
    fields, platform = naming_fields(declaration, pool), declaration.platform
    name = "not-known-yet" if any(deferred_paths(fields)) else cloud_name(platform.kind, pool.name, fields)
    nodes = (replace(node, labels={**node.labels, platform.pool_label: name}) for node in pool.nodes)
    return replace(pool, nodes=tuple(nodes))


def stand_in(pool: PlannedPool, declaration: Declaration) -> Node:
    """The one Node that stands for the pool in nodes.yaml."""
    annotations: dict[str, str] = {listing.KIND_ANNOTATION: declaration.platform.kind}
    if zones := sorted({node.labels[names.ZONE_LABEL] for node in pool.nodes if names.ZONE_LABEL in node.labels}):
        annotations[listing.ZONES_ANNOTATION] = ",".join(zones)
    return replace(pool.nodes[0], annotations=annotations, kubelet_version=f"v1.{declaration.kubernetes_minor}.0")


def zone_count(pool: PlannedPool) -> int:
    """Return how many zones the stack spreads the pool over, taking each subnet for a zone. Zero is unknown."""
    return len(pool.hardware.zones) or (len(pool.subnets) if isinstance(pool.subnets, tuple) else 0)


def _is_closed(spec: PoolSpec) -> bool:
    return spec.draining or spec.max == 0


def _declared(name: str, declaration: Declaration) -> _Marks:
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
    if _is_closed(spec):
        taints.append(keys.DRAINING_TAINT)
    return _Marks(labels | spec.labels, (*taints, *sorted(spec.taints)))


def plugin_mode(hardware: Hardware) -> str | None:
    """The name of the device plugin config that the pool needs, if not the plain one."""
    return "mig" if hardware.partition else f"time-slices-{hardware.time_slices}" if hardware.time_slices else None


def autopilot_sizes(hardware: Hardware) -> list[Hardware]:
    """Each size of node that the pool allows, the largest first."""
    return [replace(hardware, machines=(machine,), gpus=machine.gpus) for machine in reversed(hardware.machines)]


def autopilot_selector(name: str, spec: PoolSpec, hardware: Hardware) -> dict[str, str]:
    selector = gke.gpu_labels(hardware)
    if hardware.card and len(hardware.machines) == 1:
        selector[autopilot.COUNT_LABEL] = str(hardware.gpus)
    if spec.machine and not hardware.card:
        selector[gke.FAMILY_LABEL] = autopilot.Autopilot().automatic_labels(hardware)[gke.FAMILY_LABEL]
    return selector | ({gke.SPOT_LABEL: "true"} if hardware.spot else {}) | ({keys.OPT_IN: name} if spec.opt_in else {})


def separated_keys(selector: Mapping[str, str]) -> list[str]:
    return [key for key in _AUTOPILOT_SEPARATES if key in selector]


def _autopilot_marks(name: str, spec: PoolSpec, size: Hardware) -> _Marks:
    selector = autopilot_selector(name, spec, size)
    taints = tuple(Taint(key, selector[key]) for key in separated_keys(selector))
    return _Marks(selector, (keys.GPU_TAINT, *taints) if size.card else taints)


def offer(hardware: Hardware, declaration: Declaration) -> Offer:
    """What any node of the pool has, whichever of its machine types it turns out to be."""
    platform, minor = declaration.platform, declaration.kubernetes_minor
    each = [platform.node_resources(machine, hardware.disk_gb, minor) for machine in hardware.machines]
    gpus = {GPU: hardware.advertised_gpus} if hardware.card else {}

    def least(amounts: Sequence[Amounts]) -> Amounts:
        return {name: min(other[name] for other in amounts) for name in amounts[0]} | gpus

    return Offer(*(least([getattr(resources, part) for resources in each]) for part in Offer._fields))


def _nodes(hardware: Hardware, marks: _Marks, declaration: Declaration) -> list[Node]:
    location, resources = declaration.spec.cluster.location, offer(hardware, declaration)
    labels = {
        names.OS_LABEL: "linux",
        names.ARCH_LABEL: hardware.machine.arch,
        **({names.REGION_LABEL: region} if (region := region_of(location)) else {}),
        **marks.labels,
    }
    zones = [{names.ZONE_LABEL: declaration.platform.zone_label(location, zone)} for zone in hardware.zones]
    types = [{names.INSTANCE_TYPE_LABEL: machine.name} for machine in hardware.machines]
    return [
        Node("", machine | labels | zone, marks.taints, resources.allocatable, resources.capacity)
        for machine, zone in product(types, zones or [{}])
    ]


def _named(node: Node, name: str) -> Node:
    return replace(node, name=name, labels={**node.labels, names.HOSTNAME_LABEL: name[-63:].lstrip("-.")})


def _places(zones: Sequence[str], subnets: tuple[str | Deferred, ...] | Deferred | None) -> frozenset[Place]:
    """On EKS the subnets fix the zones too. One that is not known yet equals only itself."""
    return frozenset(product(zones or (None,), subnets if isinstance(subnets, tuple) else (subnets,)))


def _traits(
    name: str, hardware: Hardware, subnets: tuple[str | Deferred, ...] | Deferred | None, declaration: Declaration
) -> PoolTraits:
    spec, platform = declaration.spec.pools[name], declaration.platform
    return PoolTraits(
        name=name,
        accelerator=hardware.accelerator,
        partition=hardware.partition,
        time_slices=hardware.time_slices,
        gpus=hardware.advertised_gpus,
        vcpus=hardware.machine.vcpus,
        memory_mib=hardware.machine.memory_mib,
        arch=hardware.machine.arch,
        assured=offer(hardware, declaration).assured,
        places=_places(hardware.zones, subnets if platform.kind == "eks" else None),
        spot=hardware.spot,
        interruptible_only=hardware.spot and spec.spot_for != "all",
        opt_in=spec.opt_in,
        allows_small_tasks=spec.small_tasks == "allow",
        closed=_is_closed(spec),
        starts_empty=spec.min == 0,
        read_only=bool(spec.existing),
        needs_device_plugin=bool(hardware.card)
        and not spec.existing
        and declaration.spec.cluster.device_plugin == "managed"
        and not platform.brings_device_plugin(hardware),
        where=declaration.source.where("pools", name),
    )
