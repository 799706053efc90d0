"""Which list of tolerations each taint belongs in: the narrowest that still reaches its pool."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from flyte_fleet.documents.document import Json
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.taints import Taint, Toleration
from flyte_fleet.plan.node_keys import gpu_keys
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.platforms import gke, keys
from flyte_fleet.spec.declaration import Declaration

_SPEAKS_OF_SPOT = re.compile("spot|preempt|interrupt", re.IGNORECASE)


@dataclass
class TolerationLists:
    # The role's toleration is also how the routing policy knows a task's pod.
    every_task: set[Taint] = field(default_factory=lambda: {keys.ROLE_TAINT})
    interruptible: set[Taint] = field(default_factory=set)
    gpu: set[Taint] = field(default_factory=set)
    by_template: dict[str, set[Taint]] = field(default_factory=dict)


def sort_taints(pools: Sequence[PlannedPool], declaration: Declaration) -> TolerationLists:
    lists = TolerationLists()
    for pool in pools:
        lists.by_template[pool.name] = set()
        if pool.traits.spot:
            # Also where no pool has this taint: it is how the routing policy knows an interruptible pod.
            lists.interruptible.add(keys.SPOT_TAINT)
        if declaration.platform.kind == "gke-autopilot":
            _sort_autopilot(pool, lists)
            continue
        if pool.traits.gpus:
            lists.gpu.add(keys.GPU_TAINT)
        for taint in pool.nodes[0].taints:
            for chosen in _lists_for(taint, pool, lists, declaration):
                chosen.add(taint)
    lists.gpu -= lists.every_task
    return lists


def _lists_for(taint: Taint, pool: PlannedPool, lists: TolerationLists, declaration: Declaration) -> list[set[Taint]]:
    traits, template = pool.traits, lists.by_template[pool.name]
    accelerator_key, partition_key = gpu_keys(declaration)
    if taint in (keys.DRAINING_TAINT, keys.ROLE_TAINT) or taint.is_systems:
        return []
    if traits.existing and traits.closed and keys.DRAINING_TAINT not in pool.taints:
        # The fleet cannot taint it, so its own taints are what can close it.
        return []
    if taint.key == GPU:
        return [lists.gpu]
    if traits.gpus and taint.key == accelerator_key:
        # Flyte tolerates it for a task that names the accelerator.
        is_default = traits.accelerator == declaration.default_accelerator and not (traits.partition or traits.opt_in)
        return [template, lists.gpu] if is_default else [template]
    if traits.partition and taint.key == partition_key:
        return [template]
    if traits.interruptible_only and _SPEAKS_OF_SPOT.search(f"{taint.key}={taint.value}"):
        return [lists.interruptible]
    if traits.opt_in:
        return [template]
    return [lists.gpu if traits.gpus else lists.interruptible if traits.interruptible_only else lists.every_task]


def _sort_autopilot(pool: PlannedPool, lists: TolerationLists) -> None:
    """Autopilot denies a pod that tolerates GPUs and asks for none, so the API server is left to add that one."""
    for taint in pool.nodes[0].taints:
        if taint.key == gke.SPOT_LABEL:
            lists.interruptible.add(taint)
        if taint.key != GPU:
            lists.by_template[pool.name].add(taint)


def manifests_of(taints: Iterable[Taint]) -> list[Json]:
    return [taint.toleration().manifest() for taint in sorted(taints)]


def daemonset_tolerations(pools: Sequence[PlannedPool]) -> tuple[Json, ...]:
    """By key alone, so that most new pools need no change, and so that no agent is taken for a task."""
    taints = {(taint.key, taint.effect) for pool in pools for taint in pool.nodes[0].taints}
    taints.add((keys.DRAINING, keys.DRAINING_TAINT.effect))
    return tuple(Toleration(key, "Exists", "", effect).manifest() for key, effect in sorted(taints))
