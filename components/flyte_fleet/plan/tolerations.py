"""Which tasks tolerate each taint: the narrowest of Flyte's lists that still lets the right tasks reach the pool."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from flyte_fleet import keys
from flyte_fleet.admission.policy import FIRST_MINOR
from flyte_fleet.documents.document import Json
from flyte_fleet.flyte.jobs import ADD_GPUS_LATE
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.taints import Taint, Toleration
from flyte_fleet.plan.node_keys import gpu_keys
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.spec.declaration import Declaration

_SPOT_WORDS = re.compile("spot|preempt|interrupt", re.IGNORECASE)


@dataclass
class TolerationLists:
    """The taints that all tasks, interruptible tasks, GPU tasks and each pool's PodTemplate tolerate."""

    # The routing policy also recognises a task's pod by this toleration.
    every_task: set[Taint] = field(default_factory=lambda: {keys.ROLE_TAINT})
    interruptible: set[Taint] = field(default_factory=set)
    gpu: set[Taint] = field(default_factory=set)
    by_template: dict[str, set[Taint]] = field(default_factory=dict)


def assign_tolerations(pools: Sequence[PlannedPool], declaration: Declaration) -> TolerationLists:
    lists = TolerationLists()
    for pool in pools:
        lists.by_template[pool.name] = set()
        if pool.traits.spot:
            # Even if no pool has this taint, the routing policy recognises an interruptible pod by its toleration.
            lists.interruptible.add(keys.SPOT_TAINT)
        if pool.traits.routed_by_selector:
            _assign_for_selectors(pool, lists, declaration)
            continue
        if pool.traits.gpus:
            lists.gpu.add(keys.GPU_TAINT)
        for taint in pool.nodes[0].taints:
            for chosen in _lists_for(taint, pool, lists, declaration):
                chosen.add(taint)
    if declaration.kubernetes_minor < FIRST_MINOR and ADD_GPUS_LATE.intersection(declaration.spec.flyte.plugins):
        _tolerate_for_job_workers(pools, lists)
    lists.gpu -= lists.every_task
    return lists


def _tolerate_for_job_workers(pools: Sequence[PlannedPool], lists: TolerationLists) -> None:
    """Tolerate GPU pools' taints for tasks without GPUs too, since Flyte treats a job's GPU workers as such.

    Only the GPU taint then keeps CPU tasks off. A taint is therefore not moved if a pool may lack that protection.
    """
    needed = {taint for pool in pools if _may_depend_on_any_taint(pool) for taint in pool.nodes[0].taints}
    open_gpu_pools = [pool for pool in pools if pool.traits.gpus and not (pool.traits.opt_in or pool.traits.closed)]
    movable = {taint for taint in lists.gpu - needed if taint.key != GPU}
    # A spot pool's taints are never tolerated for every task, unless an on-demand pool has them too.
    for is_spot, chosen in ((False, lists.every_task), (True, lists.interruptible)):
        taints = {taint for pool in open_gpu_pools if pool.traits.spot == is_spot for taint in pool.nodes[0].taints}
        chosen.update((taints & movable) - lists.every_task)


def _may_depend_on_any_taint(pool: PlannedPool) -> bool:
    """Return whether the pool may lack a taint of the fleet's, so that its other taints have to keep tasks off."""
    traits = pool.traits
    if traits.read_only:
        return bool(traits.gpus or traits.opt_in or traits.spot or traits.closed)
    # A GPU taint that the cloud adds by itself, as GKE mostly does, is not among those that the pool declares.
    return bool(traits.gpus) and not any(taint.key == GPU and taint.repels for taint in pool.taints)


def _lists_for(taint: Taint, pool: PlannedPool, lists: TolerationLists, declaration: Declaration) -> list[set[Taint]]:
    """Return the lists in which this taint of this pool is tolerated."""
    traits, template = pool.traits, lists.by_template[pool.name]
    accelerator_key, partition_key = gpu_keys(declaration)
    if taint in (keys.DRAINING_TAINT, keys.ROLE_TAINT) or taint.is_system_taint:
        return []
    if traits.read_only and traits.closed and keys.DRAINING_TAINT not in pool.taints:
        # The fleet cannot add the draining taint, so it closes the pool by not tolerating the pool's own taints.
        return []
    if taint.key == GPU:
        return [lists.gpu]
    if traits.gpus and taint.key == accelerator_key:
        # Flyte tolerates it for a task that names the accelerator.
        is_default = traits.accelerator == declaration.default_accelerator and not (traits.partition or traits.opt_in)
        return [template, lists.gpu] if is_default else [template]
    if traits.partition and taint.key == partition_key:
        return [template]
    if traits.interruptible_only and taint.key != keys.OPT_IN and _SPOT_WORDS.search(f"{taint.key}={taint.value}"):
        return [lists.interruptible]
    if traits.opt_in:
        return [template]
    return [lists.gpu if traits.gpus else lists.interruptible if traits.interruptible_only else lists.every_task]


def _assign_for_selectors(pool: PlannedPool, lists: TolerationLists, declaration: Declaration) -> None:
    """Put the pool's taints in its PodTemplate, except the GPU taint, whose toleration the API server adds.

    A cloud that creates nodes from selectors may deny a pod that tolerates GPUs and asks for none.
    """
    for taint in pool.nodes[0].taints:
        if taint.key in declaration.platform.spot_labels:
            lists.interruptible.add(taint)
        if taint.key != GPU:
            lists.by_template[pool.name].add(taint)


def manifests_of(taints: Iterable[Taint]) -> list[Json]:
    return [taint.toleration().manifest() for taint in sorted(taints)]


def daemonset_tolerations(pools: Sequence[PlannedPool]) -> tuple[Json, ...]:
    """Return the tolerations that a DaemonSet needs to run on every pool.

    They match by key alone, so most new pools need no change, and the routing policy never mistakes it for a task.
    """
    taints = {(taint.key, taint.effect) for pool in pools for taint in pool.nodes[0].taints}
    taints.add((keys.DRAINING, keys.DRAINING_TAINT.effect))
    return tuple(Toleration(key, "Exists", "", effect).manifest() for key, effect in sorted(taints))
