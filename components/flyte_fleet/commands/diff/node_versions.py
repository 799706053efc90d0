"""What a change of `node_version` or `cluster.version` does to nodes that the cloud does not upgrade itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flyte_fleet.commands.diff.pools import AWAIT_LAST_TASK, PoolChange, cluster_edits
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.plan.node_versions import RENEW_FIX, refused_roll
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.spec.declaration import Declaration


def node_version_findings(pools: Sequence[PoolChange], old: Side, new: Side) -> Iterator[Finding]:
    before, after = old.plan.declaration, new.plan.declaration
    if cluster_edits(old, new):
        return
    yield from _left_to_karpenter(before.kubernetes_minor, old, new)
    if "node_version" not in after.platform.capacity.served:
        return
    for change in pools:
        if change.old and change.new and change.new.is_node_group and change.action == "updated":
            yield from _edited(change.old, change.new, before.kubernetes_minor, after)
    made = {change.name for change in pools if change.action in ("added", "replaced")}
    for pool in new.plan.created_pools:
        if pool.name in made and (pool.hardware.node_minor or after.kubernetes_minor) < after.kubernetes_minor:
            yield _below_cluster(pool, "create a group", after)
    # A pool with a node_version gets the warning of `check`.
    left = [pool.name for pool in new.plan.created_pools if pool.name not in made and not pool.hardware.node_minor]
    if left and after.kubernetes_minor > before.kubernetes_minor:
        message = (
            f"cluster.version goes from 1.{before.kubernetes_minor} to 1.{after.kubernetes_minor}, and "
            f"{after.platform.title} upgrades no node with the cluster. The nodes of {listed(left)} stay at the "
            "version that they have, and so does each new one"
        )
        fix = (
            f'Once the cluster is upgraded, give each pool `node_version: "1.{after.kubernetes_minor}"`. That replaces '
            "its nodes in turn, so choose a time when it runs no long task."
        )
        yield finding("nodes-stay-behind", message, fix, after.source.where("cluster", "version"))


def _left_to_karpenter(was: int, old: Side, new: Side) -> Iterator[Finding]:
    declaration, running = new.plan.declaration, {pool.name for pool in old.plan.karpenter_pools}
    names = [pool.name for pool in new.plan.karpenter_pools if pool.name in running]
    if names and declaration.kubernetes_minor > was:
        message = (
            f"new nodes of {listed(names)} get Kubernetes 1.{declaration.kubernetes_minor} once the cluster has it. "
            "Karpenter upgrades no running node, so one that is never empty keeps its version"
        )
        yield finding("nodes-stay-behind", message, RENEW_FIX, declaration.source.where("cluster", "version"))


def _edited(was: PlannedPool, now: PlannedPool, old_cluster: int, declaration: Declaration) -> Iterator[Finding]:
    old, new = was.hardware.node_minor, now.hardware.node_minor
    where = declaration.source.where("pools", now.name, "node_version")
    if old == new:
        return
    if new is None:
        if old and old < declaration.kubernetes_minor:
            message = f"without node_version the nodes of {now.name} stay at 1.{old}, and `check` no longer says so"
            fix = f'To upgrade them, write `node_version: "1.{declaration.kubernetes_minor}"`.'
            yield finding("nodes-stay-behind", message, fix, where, now.name)
        return
    # Without a node_version, only the update can see the nodes' version. It is at most that of their cluster.
    is_sure = old is not None or new > old_cluster
    # The update does not know that the pool was protected, so it would not refuse in our place.
    is_final = is_sure or not now.spec.protect
    if is_final and (refusal := refused_roll(now, old, was.spec.protect or now.spec.protect, declaration)):
        yield refusal
        return
    start = f"from 1.{old} to 1.{new}" if old else f"to 1.{new}{'' if is_sure else ', unless they run it already'}"
    message = (
        f"the nodes of the pool {now.name} are upgraded {start}. {declaration.platform.title} replaces each in turn, "
        "and tasks on it are evicted"
    )
    fix = "To lose no work, mark the pool as draining first, and raise node_version once its tasks have ended."
    fix = AWAIT_LAST_TASK if was.traits.closed else fix
    if now.spec.protect:
        message += ". The pool is protected, so the update fails if its nodes run another version"
        fix = f"If they do, remove `protect` in a change of its own. {fix}"
    if now.hardware.capacity_block or now.spec.reservation:
        fix += " Let it shrink to no node: a new node starts before an old one goes, and reserved machines may run out."
    yield finding("nodes-rolled", message, fix, where, now.name)
    if new < declaration.kubernetes_minor:
        yield _below_cluster(now, "upgrade a group", declaration)


def _below_cluster(pool: PlannedPool, action: str, declaration: Declaration) -> Finding:
    cluster = declaration.kubernetes_minor
    message = (
        f"{declaration.platform.title} documents only the cluster's version, 1.{cluster}, for when you {action}, "
        f"so it may refuse 1.{pool.hardware.node_minor} for {pool.name}"
    )
    where = declaration.source.where("pools", pool.name, "node_version")
    return finding("node-version-unconfirmed", message, f'Write `node_version: "1.{cluster}"`.', where, pool.name)
