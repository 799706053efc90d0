"""The routing policy's table, and the node preferences that replace the policy on an older cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from itertools import accumulate
from json import dumps

from flyte_fleet import keys
from flyte_fleet.admission import policy
from flyte_fleet.admission.by_selector import SelectorTable
from flyte_fleet.admission.by_size import ClosingSizeTable, SizeTable
from flyte_fleet.admission.task_pods import SPOT_WEIGHT, room
from flyte_fleet.clouds.karpenter import CAPACITY_LABEL, POOL_LABEL
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import FleetError, fault
from flyte_fleet.kube.names import ZONE_LABEL
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.selectors import Requirement
from flyte_fleet.kube.taints import Taint
from flyte_fleet.plan.node_keys import gpu_keys
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.plan.tolerations import assign_tolerations
from flyte_fleet.spec.declaration import Declaration

# The preferences for size add up to less than the one for spot, which comes first.
_SIZE_STEPS = 9
_SIZE_WEIGHT = 10


def routing_policy(pools: Sequence[PlannedPool], declaration: Declaration) -> tuple[Json, ...]:
    """Return the policy and its binding, or nothing if the cluster is too old or has nothing to route."""
    if declaration.kubernetes_minor < policy.FIRST_MINOR:
        return ()
    table: policy.Table
    if any(pool.traits.routed_by_selector for pool in pools):
        table = _selector_table(pools, declaration)
    else:
        table = _size_table(pools, declaration)
        if not (table.rules or table.gpu_pools or table.spot or isinstance(table, ClosingSizeTable)):
            return ()
    if max(len(dumps(column)) for column in astuple(table)) > policy.LONGEST_EXPRESSION:
        message = "the routing policy's table is longer than the API server accepts"
        raise FleetError([fault(declaration.source.where("pools"), message, "Use fewer pools, or shorter taints.")])
    return policy.policy_manifests(table)


def preferences(pools: Sequence[PlannedPool], declaration: Declaration) -> list[Json]:
    """Return the preferred node affinity that every task gets on a cluster without the routing policy."""
    if declaration.kubernetes_minor >= policy.FIRST_MINOR or any(pool.traits.routed_by_selector for pool in pools):
        return []
    terms: list[tuple[int, list[Requirement]]] = []
    avoidable = _avoidable(pools, declaration)
    if any(pool.traits.interruptible_only for pool in pools):
        # Every task gets this preference, so it must leave out the `spot_for: all` pools, which any task can enter.
        key, value = _spot_label(pools, declaration)
        for_all = _not_in(
            pool for pool in avoidable.values() if pool.traits.spot and not pool.traits.interruptible_only
        )
        terms.append((SPOT_WEIGHT, [Requirement(key, "In", (value,)), *for_all]))
    smaller_pools = _smaller_pools(pools, declaration)
    rank: dict[int, int] = {}
    for at in sorted(smaller_pools, key=lambda at: len(smaller_pools[at])):
        rank[at] = 1 + max((rank[smaller] for smaller in smaller_pools[at]), default=-1)
    for step in range(_SIZE_STEPS):
        larger = (pool for at, pool in avoidable.items() if rank[at] > step and not pool.traits.allows_small_tasks)
        if rules := _not_in(larger):
            terms.append((_SIZE_WEIGHT, rules))
    return [
        {"weight": weight, "preference": {"matchExpressions": [rule.manifest() for rule in rules]}}
        for weight, rules in terms
    ]


def exclusions(pools: Sequence[PlannedPool], declaration: Declaration) -> list[Json]:
    """Return the rules that every task gets on a cluster without the routing policy, to avoid pools that are closed."""
    if declaration.kubernetes_minor >= policy.FIRST_MINOR:
        return []
    return [rule.manifest() for rule in _not_in(pool for pool in pools if pool.traits.closed_by_affinity)]


def has_karpenter_nodes(pools: Sequence[PlannedPool], declaration: Declaration) -> bool:
    """Return whether the stack declares Karpenter and has a pool of it, which may be an `existing` one."""
    return bool(declaration.spec.cluster.karpenter) and any(POOL_LABEL in pool.nodes[0].labels for pool in pools)


def _avoidable(pools: Sequence[PlannedPool], declaration: Declaration) -> dict[int, PlannedPool]:
    """Return, by index, the pools that a pod may be told to avoid without making Karpenter refuse it a node."""
    rules = declaration.platform.karpenter if has_karpenter_nodes(pools, declaration) else None
    return {at: pool for at, pool in enumerate(pools) if not (rules and any(map(rules.refuses_in_pods, pool.selector)))}


def _not_in(pools: Iterable[PlannedPool]) -> list[Requirement]:
    by_key = defaultdict(list)
    for pool in pools:
        for key, value in pool.selector.items():
            by_key[key].append(value)
    return [Requirement(key, "NotIn", tuple(values)) for key, values in sorted(by_key.items())]


def _spot_label(pools: Sequence[PlannedPool], declaration: Declaration) -> list[str]:
    """Return the key and the value of a label that every spot pool has."""
    spot = [pool for pool in pools if pool.traits.spot]
    if all(pool.labels.get(keys.CAPACITY) == keys.SPOT_TAINT.value for pool in spot):
        return [keys.CAPACITY, keys.SPOT_TAINT.value] if spot else []
    clouds = next(iter(declaration.platform.spot_labels.items()))
    if not any(pool.uses_karpenter for pool in spot):
        return list(clouds)
    # Karpenter's nodes may lack the cloud's label. If no label is on all, the proof asks for the fleet's.
    labels = (clouds, (CAPACITY_LABEL, "spot"))
    shared = (label for label in labels if all(label in pool.nodes[0].labels.items() for pool in spot))
    return list(next(shared, (keys.CAPACITY, keys.SPOT_TAINT.value)))


def _routable_keys(declaration: Declaration) -> list[str]:
    """Return the labels on which a pod may select and still be routed by size."""
    return [keys.ROLE, *gpu_keys(declaration), keys.CAPACITY, ZONE_LABEL]


def _comparable_pools(pools: Sequence[PlannedPool], declaration: Declaration) -> list[list[int]]:
    """Group the indexes of pools that differ only in size and zone. An existing pool's labels may set it apart."""
    groups = defaultdict(list)
    labels = [key for key in _routable_keys(declaration) if key != ZONE_LABEL]
    for at, pool in enumerate(pools):
        groups[pool.traits.node_type, *map(pool.nodes[0].labels.get, labels)].append(at)
    return list(groups.values())


def _smaller_pools(pools: Sequence[PlannedPool], declaration: Declaration) -> dict[int, list[int]]:
    """Return, for each pool's index, the indexes of the pools that should take a task before it does."""
    traits = [pool.traits for pool in pools]
    return {
        at: [other for other in group if traits[other].is_smaller_than(traits[at]) and traits[other].covers(traits[at])]
        for group in _comparable_pools(pools, declaration)
        for at in group
    }


def _size_table(pools: Sequence[PlannedPool], declaration: Declaration) -> SizeTable:
    capacities = [room(pool.traits.assured) for pool in pools]
    taints = [{_as_text(t) for t in pool.nodes[0].taints if t.repels} for pool in pools]
    for group in _comparable_pools(pools, declaration):
        shared = set.intersection(*(taints[at] for at in group))
        for at in group:
            taints[at] -= shared
    closed = [at for at, pool in enumerate(pools) if pool.traits.closed_by_affinity]
    routed = _avoidable(pools, declaration).keys() - closed
    rules = [
        [at, *_largest(smaller_pools, capacities)]
        for at, smaller_pools in sorted(_smaller_pools(pools, declaration).items())
        if smaller_pools and at in routed and not pools[at].traits.allows_small_tasks
    ]
    consulted = {at for _, *smaller_pools in rules for at in smaller_pools}
    labels = [next(iter(pool.selector.items())) for pool in pools]
    label_keys = sorted({key for key, _ in labels})
    table = SizeTable(
        keys=label_keys,
        names=[value for _, value in labels],
        key_of=[label_keys.index(key) for key, _ in labels],
        rooms=capacities,
        taints=[sorted(taints[at]) if at in consulted else [] for at in range(len(pools))],
        rules=rules,
        gpu_pools=[at for at, pool in enumerate(pools) if pool.traits.gpus and at in routed],
        open_keys=_routable_keys(declaration),
        spot=_spot_label(pools, declaration),
        gpu_taints=_gpu_taints(pools, declaration),
    )
    return ClosingSizeTable(**vars(table), closed=closed) if closed else table


def _as_text(taint: Taint) -> str:
    return f"{taint.key}={taint.value}:{taint.effect}"


def _gpu_taints(pools: Sequence[PlannedPool], declaration: Declaration) -> list[str]:
    """Return the taints that GPU tasks tolerate, as many as fit in one CEL expression.

    Only jobs need these, so leaving some out is not an error. The proof reports each pool that a job then misses.
    """
    first = (keys.GPU_TAINT.key, *gpu_keys(declaration))
    taints = sorted(assign_tolerations(pools, declaration).gpu, key=lambda taint: (taint.key not in first, taint))
    texts = list(map(_as_text, taints))
    lengths = accumulate(len(dumps(text)) + len(", ") for text in texts)
    return [text for text, length in zip(texts, lengths, strict=True) if length <= policy.LONGEST_EXPRESSION]


def _largest(candidates: list[int], capacities: list[list[float]]) -> list[int]:
    """Drop each candidate that is no larger than another in every resource, which keeps the table small."""
    kept: list[int] = []
    for at in sorted(candidates, key=capacities.__getitem__, reverse=True):
        if not any(all(map(float.__le__, capacities[at], capacities[other])) for other in kept):
            kept.append(at)
    return kept


def _selector_table(pools: Sequence[PlannedPool], declaration: Declaration) -> SelectorTable:
    # On-demand rows come first, since a selector for spot would leave an interruptible task no fallback. Among
    # those, general-purpose nodes come first, since a chosen machine family is billed by the node.
    rows = sorted(
        ((pool, size, room(size.resources.assured)) for pool in pools if not pool.traits.closed for size in pool.sizes),
        key=lambda row: (
            row[0].traits.spot,
            row[0].hardware.flex_start,
            bool(row[0].spec.machine and not row[1].hardware.card),
            row[2],
        ),
    )
    selectors = [dict(sorted(size.labels.items())) for _, size, _ in rows]
    aliases = []
    for (pool, size, _), selector in zip(rows, selectors, strict=True):
        device, label = size.hardware.device, selector.get(gpu_keys(declaration).accelerator)
        names = {device} if size.hardware.time_slices else {device, label}
        is_default = pool.traits.accelerator in (None, declaration.default_accelerator)
        aliases.append(sorted(filter(None, names)) + ([""] if is_default else []))
    return SelectorTable(
        selectors=selectors,
        rooms=[capacity for _, _, capacity in rows],
        aliases=aliases,
        tainted=[[taint.key for taint in size.taints if taint.key != GPU] for _, size, _ in rows],
        interruptible_only=[pool.traits.interruptible_only for pool, _, _ in rows],
        keys=sorted({key for selector in selectors for key in selector}),
        spot=_spot_label(pools, declaration),
    )
