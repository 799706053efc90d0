"""What `check` says about pools that Karpenter provisions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flyte_fleet.admission.policy import FIRST_MINOR
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.spec.declaration import Declaration


def advise_on_karpenter(pools: Sequence[PlannedPool], declaration: Declaration) -> Iterator[Finding]:
    """Yield the findings that compare a Karpenter pool with the fleet's other pools."""
    yield from _beside_groups(pools, declaration)
    shared = [pool for pool in pools if not (pool.traits.closed or pool.traits.opt_in)]
    groups = [pool for pool in shared if pool.is_node_group]
    is_routed = declaration.kubernetes_minor >= FIRST_MINOR
    for pool in (pool for pool in shared if pool.uses_karpenter):
        if rivals := [group for group in groups if _take_same_tasks(pool, group, is_routed)]:
            message = (
                f"the pool {pool.name} takes the same tasks as {listed([group.name for group in rivals], 3)}, and "
                "Karpenter and Cluster Autoscaler do not know of each other. Both may start a node for one waiting task"
            )
            if any(group.traits.spot != pool.traits.spot for group in rivals):
                message += ", so an interruptible task may get the on-demand node and not the spot one"
            fix = "Give these pools one provisioner, or drain the one that you no longer need."
            yield finding("two-autoscalers", message, fix, pool.traits.where, pool.name)
        if is_routed and len(pool.sizes) > 1 and not pool.traits.allows_small_tasks:
            yield from _overlapping_sizes(pool, shared)


def _beside_groups(pools: Sequence[PlannedPool], declaration: Declaration) -> Iterator[Finding]:
    rules, groups = declaration.platform.karpenter, [pool.name for pool in pools if pool.is_node_group]
    if groups and declaration.spec.cluster.karpenter and rules and rules.setup_beside_groups:
        message = (
            f"{declaration.platform.title} allows {rules.title} beside an autoscaled node group, such as {groups[0]}, "
            "only once a feature is registered for the subscription"
        )
        fix = f"{rules.setup_beside_groups} Then put karpenter-beside-groups under `accept`."
        yield finding("karpenter-beside-groups", message, fix, declaration.source.where("cluster", "karpenter"))


def _take_same_tasks(one: PlannedPool, other: PlannedPool, is_routed: bool) -> bool:
    first, second = one.traits, other.traits
    if (first.accelerator, first.partition) != (second.accelerator, second.partition):
        return False
    return not is_routed or not any(
        small.is_smaller_than(large) and small.covers(large) and not large.allows_small_tasks
        for small, large in ((first, second), (second, first))
    )


def _overlapping_sizes(pool: PlannedPool, pools: Sequence[PlannedPool]) -> Iterator[Finding]:
    """Yield a warning if the routing policy sends the tasks of the pool's smallest machine to larger machines."""
    least = pool.sizes[-1].hardware.machine
    for other in (other for other in pools if other.traits.is_smaller_than(pool.traits)):
        theirs = other.sizes[-1].hardware.machine
        if other.traits.covers(pool.traits) and (least.gpus, least.vcpus) < (theirs.gpus, theirs.vcpus):
            message = (
                f"a task that fits {least.name} of the pool {pool.name} is sent to the larger {theirs.name} of "
                f"{other.name}, since pools are compared by their largest machines"
            )
            fix = f"Move {least.name} to the smallest pool, or merge the two pools."
            yield finding("pool-sizes-overlap", message, fix, pool.traits.where, pool.name)
            return
