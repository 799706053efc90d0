"""A managed node group, which Pulumi creates through the cloud's API and Cluster Autoscaler scales."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from flyte_fleet import keys
from flyte_fleet.clouds.allocatable import local_storage_gib
from flyte_fleet.clouds.platform import Advice, Platform
from flyte_fleet.findings import Finding
from flyte_fleet.findings.ids import finding
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.quantity import GIB
from flyte_fleet.kube.resources import EPHEMERAL_STORAGE, Amounts
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.plan.pool_names import cloud_name, naming_fields, replacing_fields, split_overrides, without_unset
from flyte_fleet.plan.pools import build_pool, fleet_labels_and_taints, node_size, without_clashes, zone_count
from flyte_fleet.plan.provisioners.base import Provisioner
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.fields import deferred_paths
from flyte_fleet.spec.model import PoolSpec
from flyte_fleet.spec.pool_rules import PoolEntry, check_reserved_keys, check_sizes


class NodeGroupProvisioner(Provisioner):
    name = "node group"

    def serves(self, pool: PoolSpec, platform: Platform) -> bool:
        return True

    def check(self, entry: PoolEntry) -> None:
        check_sizes(entry)
        check_reserved_keys(entry)
        for path, message, fix in entry.platform.declaration_problems(entry.spec.labels, entry.spec.taints):
            entry.add_error(path, message, fix)
        for path, message, fix in entry.platform.overrides.problems(entry.spec.overrides):
            entry.add_error(("overrides", *path), message, fix)

    def plan(self, name: str, declaration: Declaration) -> PlannedPool:
        hardware, platform = declaration.hardware[name], declaration.platform
        labels, taints = fleet_labels_and_taints(name, declaration)
        automatic = platform.automatic_taints(hardware, existing=False)
        taints = without_clashes(taints, automatic)
        on_nodes = platform.automatic_labels(hardware) | {platform.pool_label: name} | labels
        size = node_size(hardware, on_nodes, taints + automatic, declaration)
        declared = taints + platform.restated_taints(hardware)
        pool = build_pool(name, declaration, [size], {keys.POOL: name}, labels, declared)
        tags = dict(sorted(platform.autoscaler_tags(labels, taints, pool.nodes[0]).items()))
        return replace(pool, nodes=_with_cloud_name(pool, declaration), is_node_group=True, autoscaler_tags=tags)

    def nodes_at_zero(self, pool: PlannedPool, declaration: Declaration) -> tuple[Node, ...] | None:
        if not _is_autoscaled(declaration):
            return None
        return tuple(
            declaration.platform.node_at_zero(pool.hardware, pool.autoscaler_tags, node) for node in pool.nodes
        )

    def largest_node(self, pool: PlannedPool, declaration: Declaration) -> Amounts:
        most = super().largest_node(pool, declaration)
        if split_overrides(declaration.platform, pool.spec.overrides)[0]:
            # An override may move ephemeral storage to a disk of unknown size.
            return most
        local = max(map(local_storage_gib, pool.hardware.machines))
        size = local if pool.hardware.local_ssd and local else max(pool.hardware.disk_gb, local)
        return {**most, EPHEMERAL_STORAGE: size * GIB}

    def advise(self, pools: Sequence[PlannedPool], declaration: Declaration) -> Iterator[Finding]:
        for pool in pools:
            for advice in (*declaration.platform.advise(pool.node_group), *advise_on_pool(pool, declaration)):
                yield finding(*advice, pool.traits.where, pool.name)

    def replacing_fields(self, pool: PlannedPool, declaration: Declaration) -> dict[str, object]:
        return replacing_fields(declaration, pool)

    def updating_fields(self, pool: PlannedPool, declaration: Declaration) -> dict[str, object]:
        platform = declaration.platform
        return without_unset(
            {
                "min": pool.spec.min,
                "max": pool.max_nodes,
                "node_version": pool.hardware.node_minor and f"1.{pool.hardware.node_minor}",
                "labels": dict(pool.labels),
                "taints": sorted(map(str, pool.taints)),
                "zones": None if "zones" in platform.replacing_keys else sorted(pool.hardware.zones),
                # The resources that the autoscaler is told a node has.
                "shape": {key: value for key, value in pool.autoscaler_tags.items() if "resources" in key},
                "overrides": split_overrides(platform, pool.spec.overrides)[1],
            }
        )

    def initial_nodes(self, pool: PlannedPool, declaration: Declaration) -> int:
        return declaration.platform.initial_nodes(pool.node_group)

    def advise_on_edit(
        self, old: PlannedPool, new: PlannedPool, is_in_place: bool, declaration: Declaration
    ) -> Iterator[Finding]:
        platform, where = declaration.platform, declaration.source.where
        if platform.zone_rebalancing_fix and zone_count(new) > 1 and zone_count(old) == 1:
            message = (
                f"the pool {new.name} goes from one zone to {zone_count(new)}, and {platform.title} ends busy nodes, "
                "with their tasks, to balance them"
            )
            at = where("pools", new.name, "zones" if new.hardware.zones else "subnets")
            yield finding("pool-spans-zones", message, platform.zone_rebalancing_fix, at, new.name)
        scales_from_zero = _is_autoscaled(declaration) and new.traits.starts_empty
        if platform.node_cache_fix and scales_from_zero and is_in_place and (stale := _stale_template(old, new)):
            key, effect = stale
            message = (
                f"Cluster Autoscaler remembers the last node of {new.name}. "
                f"If the pool is empty at the update, {effect}"
            )
            at = where("pools", new.name, key)
            yield finding("autoscaler-remembers-nodes", message, platform.node_cache_fix, at, new.name)


def _is_autoscaled(declaration: Declaration) -> bool:
    return declaration.platform.has_autoscaler or declaration.spec.cluster.autoscaler in ("managed", "external")


def _with_cloud_name(pool: PlannedPool, declaration: Declaration) -> tuple[Node, ...]:
    """Return the nodes with the hashed name in the cloud's pool label, so that a selector for the bare name fails."""
    fields, platform = naming_fields(declaration, pool), declaration.platform
    name = "not-known-yet" if any(deferred_paths(fields)) else cloud_name(platform.kind, pool.name, fields)
    return tuple(replace(node, labels={**node.labels, platform.pool_label: name}) for node in pool.nodes)


def _stale_template(old: PlannedPool, new: PlannedPool) -> tuple[str, str] | None:
    """Return the edited key that a cached template node would miss, and what the autoscaler then does wrong."""
    if old.traits.closed != new.traits.closed:
        key = "draining" if old.spec.draining != new.spec.draining else "max"
        return key, "it may start a node that no task can use" if new.traits.closed else "it never starts a node again"
    if any(taint.repels and taint not in new.taints for taint in old.taints):
        return "taints", "it starts no node for a task that does not tolerate the old taints"
    if new.labels.items() - old.labels.items():
        return "labels", "it starts no node for a task that selects a new label"
    return None


def advise_on_pool(pool: PlannedPool, declaration: Declaration) -> Iterator[Advice]:
    cluster, platform, hardware = declaration.spec.cluster, declaration.platform, pool.hardware
    if hardware.machine.scarce and not (
        pool.spec.spot or pool.spec.reservation or hardware.capacity_block or hardware.flex_start
    ):
        flex = "`flex_start: true`, " if "flex_start" in platform.capacity.served else ""
        message = f"{platform.title} does not sell {hardware.machine.name} on demand"
        yield Advice("scarce-machine", message, f"Give {pool.name} {flex}`spot: true` or a `reservation`.")
    if retired := hardware.machine.retired:
        message = f"{hardware.machine.name} was retired on {retired}, so {platform.title} starts no such node"
        yield Advice("retired-machine", message, f"Give {pool.name} another `machine`.")
    if pool.spec.reservation and platform.has_zonal_reservations and zone_count(pool) > 1:
        message = (
            f"the pool {pool.name} is in {zone_count(pool)} zones, and a reservation is in one. No node can start in "
            "the others"
        )
        key = "zones" if hardware.zones else "subnets"
        yield Advice("reservation-spans-zones", message, f"Set the pool's `{key}` to that of the reservation alone.")
    if not _is_autoscaled(declaration) and 0 < pool.spec.min < (pool.spec.max or 0):
        message = f"{platform.title} does not scale a node group by itself, so {pool.name} stays at its min"
        yield Advice("no-autoscaler", message, "Install Cluster Autoscaler, and set `cluster.autoscaler: external`.")
    if hardware.card and cluster.device_plugin == "external" and not platform.brings_device_plugin(hardware):
        config = pool.labels.get(keys.PLUGIN_CONFIG)
        needs = f", and have a config named {config} that advertises {pool.traits.gpus} GPUs" if config else ""
        needs += ", and run with MOFED_ENABLED=false" if hardware.fabric else ""
        message = (
            f"the pool {pool.name} advertises no GPU unless your device plugin runs there, which cannot be checked"
        )
        fix = f"It must have the tolerations in the stack output daemonset_tolerations{needs}."
        yield Advice("external-device-plugin", message, fix)
