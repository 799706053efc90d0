"""What a reviewer has to know about each pool that changes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flyte_fleet import keys
from flyte_fleet.clouds.karpenter import POOL_LABEL
from flyte_fleet.commands.diff.karpenter import TASKS_FINISH, karpenter_findings
from flyte_fleet.commands.diff.pools import AWAIT_LAST_TASK, PoolChange
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.plan.pools import zone_count
from flyte_fleet.plan.provisioners import provisioner_for
from flyte_fleet.proof.wording import template_argument

_DRAIN_FIRST = "To lose no work, mark it as draining, and remove it once its tasks have ended."
_ADD_FIRST = "To lose no work, add a pool under a new name, and drain this one."
_WITH_THE_CLUSTER = "It goes with its cluster. Let its tasks end before the update."
_PENDING = (
    "A pod that is already Pending keeps the tolerations that it was made with, "
    "and cannot run there if it lacks this one"
)
_REMAKE = "After the update, delete such pods so that Flyte creates them again."


def pool_findings(change: PoolChange, new: Side, leaves_cluster: bool) -> Iterator[Finding]:
    name, was, now = change.name, change.old, change.new
    if was is None:
        return

    def found(finding_id: str, message: str, fix: str, *key: str) -> Finding:
        return finding(finding_id, message, fix, new.plan.declaration.source.where("pools", name, *key), name)

    declaration, platform = new.plan.declaration, new.plan.declaration.platform
    argument = template_argument(declaration.flyte_version)
    rename = f"Before it goes, change {argument} in each task that names it, and register the task again."
    because = f" ({'; '.join(map(str, change.edits))})" if change.action == "replaced" else ""
    evicted = "tasks on it are evicted" if change.evicts_tasks else TASKS_FINISH
    spare_tasks = AWAIT_LAST_TASK if change.was_draining else _ADD_FIRST
    is_sure = change.action != "replaced" or any(edit.is_sure for edit in change.edits)
    if was.spec.protect and ((change.deletes_nodes and is_sure) or change.zones_lost):
        fate = f"be {change.action}{because}" if change.deletes_nodes else "lose its nodes in a zone"
        fix = "Undo that. If you mean it, remove `protect` in a change of its own, and deploy that first."
        yield found("protected-pool", f"the pool {name} is protected, and would {fate}", fix)
    elif change.deletes_nodes and change.action == "replaced":
        doubt = "" if is_sure else ", if the secret's plain value has changed"
        message = f"the pool {name} is replaced{because}{doubt}. The old pool is deleted, and {evicted}"
        fix = spare_tasks
        if now and provisioner_for(now.spec, platform).initial_nodes(now, declaration) == 0:
            message += (
                ". The new pool starts with no node, so the update can succeed even if the cloud lacks "
                "the quota or the machines to start one"
            )
            fix += "" if change.was_draining else " Run a task on the new pool before you drain."
        if now and now.is_node_group and zone_count(now) > 1 and (stop := platform.zone_rebalancing_fix):
            message += ". The cloud will end busy nodes of the new pool to balance its zones"
            fix += f"\n{stop}"
        if now and now.hardware.capacity_block:
            message += ". The update refuses this until the new pool's Capacity Block has begun"
        # No new pool on the old cluster helps when the whole stack leaves that cluster.
        yield found("pool-replaced", message, _WITH_THE_CLUSTER if leaves_cluster else fix)
    elif change.deletes_nodes and now is None and change.was_draining:
        message = f"the pool {name} was draining, and is deleted"
        yield found("drained-pool-removed", message, AWAIT_LAST_TASK)
    elif change.deletes_nodes and now is None:
        message = f"the pool {name} is deleted, and {evicted}. New tasks that name {name} fail"
        yield found("pool-removed", message, f"{_DRAIN_FIRST} {rename}")
    elif now is None and not change.was_draining:
        message = f"the stack no longer has the pool {name}, so its PodTemplate goes, and tasks that name {name} fail"
        yield found("pool-name-lost", message, rename)
    elif was.spec.protect and now and not now.spec.protect:
        yield found("protection-removed", f"the pool {name} is no longer protected", "")
    if now is None:
        return

    if change.action == "removed" and now.traits.read_only:
        message = (
            f"the pool {name} now describes {now.spec.existing}, so Pulumi deletes the pool that it made under "
            f"this name, even if that is the same one, and {evicted}"
        )
        fix = "To keep those nodes, take the pool out of the state first, with `pulumi state delete`."
        yield found("pool-turns-existing", message, fix, "existing")
    elif change.action == "added" and was.traits.read_only:
        message = f"Pulumi makes a new pool for {name}. It does not take over {was.spec.existing}, which stays as it is"
        yield found("pool-turns-managed", message, f"Delete {was.spec.existing} yourself once its tasks have ended.")
    if zones := change.zones_lost:
        message = (
            f"{platform.title} deletes the nodes of the pool {name} in {listed(zones)}, and tasks on them are evicted"
        )
        yield found("zone-removed", message, spare_tasks, "zones")
    if was.traits.fabric and not now.traits.fabric:
        message = (
            f"the pool {name} loses `fabric`, so tasks that name it no longer get {was.traits.fabric}. They still "
            "run, and train over the ordinary network"
        )
        fix = "If jobs train across its nodes, keep `fabric`, or first move them to a pool that has it."
        yield found("fabric-removed", message, fix, "fabric")
    yield from karpenter_findings(change, new)
    if change.starts_draining and now.traits.read_only and keys.DRAINING_TAINT not in now.nodes[0].taints:
        message = f"the fleet never changes the existing pool {name}, so new tasks may still start there"
        fix = f"Give the pool the taint {keys.DRAINING_TAINT} in your cloud, and list it here."
        if POOL_LABEL in now.nodes[0].labels:
            fix = "Set its NodePool's limits.cpu to 0, and `kubectl cordon` its nodes. Running tasks keep running."
        yield found("pool-draining", message, fix)
    elif change.starts_draining and now.traits.edits_reach_nodes:
        message = (
            f"the pool {name} takes no new task, nor a pod that is already Pending, so tasks that name {name} wait. "
            "Running tasks keep running"
        )
        yield found("pool-draining", message, "Launch again any Pending task that no other pool can take.")
    if who := _shut_out(was.spec.projects, now.spec.projects):
        message = f"the pool {name} is no longer for {who}, whose tasks that name it fail, also in running workflows"
        fix = "Let those workflows end, and move their tasks to another pool first. Or add their project to `projects`."
        yield found("project-shut-out", message, fix, "projects")
    gained = {*now.nodes[0].taints} - {*was.nodes[0].taints, keys.DRAINING_TAINT}
    if change.action != "removed" and (taints := sorted(str(taint) for taint in gained if taint.repels)):
        yield found("new-taint", f"the pool {name} gains the taint {listed(taints)}. {_PENDING}", _REMAKE, "taints")


def _shut_out(before: Sequence[str] | None, after: Sequence[str] | None) -> str | None:
    """Return a phrase for the projects that may no longer name a pool. A pool that lists none is open to all."""
    if not after:
        return None
    if not before:
        return f"projects other than {listed(sorted(set(after)))}"
    lost = sorted({*before} - {*after})
    return f"the project{'s' * (len(lost) > 1)} {listed(lost)}" if lost else None


def added_taints(pools: Sequence[PoolChange], old: Side, new: Side) -> Iterator[Finding]:
    """Yield a warning for each new pool with a new taint, which a pod that is already Pending does not tolerate."""
    known = {taint for pool in old.plan.pools for taint in pool.nodes[0].taints}
    for pool in (change.new for change in pools if change.new and not change.old):
        if taints := sorted(str(taint) for taint in pool.spec.taints if taint.repels and taint not in known):
            message = f"the new pool {pool.name} brings the taint {listed(taints)}. {_PENDING}"
            where = new.plan.declaration.source.where("pools", pool.name, "taints")
            yield finding("new-taint", message, _REMAKE, where, pool.name)
