"""What a change does to the running nodes of a Karpenter pool, which no edit reaches."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet import keys
from flyte_fleet.admission.policy import FIRST_MINOR
from flyte_fleet.clouds.karpenter import DO_NOT_DISRUPT, EMPTY_MINUTES, POOL_LABEL
from flyte_fleet.commands.diff.differences import differs
from flyte_fleet.commands.diff.pools import PoolChange
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.plan.planned import PlannedPool

# It follows "the pool is deleted, and".
TASKS_FINISH = (
    "Karpenter deletes each of its nodes once the tasks there have ended. The update waits for that, and may time "
    f"out. A pod without the annotation {DO_NOT_DISRUPT}, such as a Dask worker, is evicted at once"
)


def karpenter_findings(change: PoolChange, new: Side) -> Iterator[Finding]:
    name, was, now = change.name, change.old, change.new
    if not (was and now and now.uses_karpenter):
        return

    def found(finding_id: str, message: str, fix: str) -> Finding:
        return finding(finding_id, message, fix, new.plan.declaration.source.where("pools", name), name)

    if was.traits.read_only and was.spec.labels.get(POOL_LABEL) == name:
        message = f"the pool {name} would create a NodePool named {name}, and the one that it described has that name"
        yield found("nodepool-name-taken", message, "Add the new pool under another name, and drain this one.")
    if change.action == "updated" and (edited := _edited_keys(change, was, now)):
        message = (
            f"the change of {listed(edited)} reaches only new nodes of the pool {name}. Each running node stays as it "
            f"is, and counts towards max, until it has been empty for {EMPTY_MINUTES} minutes"
        )
        fix = "If new tasks must not use the old nodes, add a pool under a new name, and drain this one."
        yield found("edit-skips-running-nodes", ". ".join((message, *_effects(was, now))), fix)
    if change.action == "updated" and _deletes_fabric_groups(was, now, new):
        message = (
            f"the change deletes a group that the fabric of the pool {name} needs in the cloud. The update cannot "
            "delete it until the pool's old nodes have gone"
        )
        wait = f"until `kubectl get nodeclaims -l {POOL_LABEL}={name}` lists nothing."
        fix = f"Wait {wait}" if change.was_draining else f"First mark the pool as draining, and wait {wait}"
        yield found("fabric-in-use", message, fix)
    if change.starts_draining:
        yield found("pool-draining", _draining(name, new), "Launch again any Pending task that no other pool can take.")
    elif was.traits.closed_by_affinity and not now.traits.closed:
        message = (
            f"the pool {name} takes new tasks again, but pods that were created while it had "
            f"`{was.traits.closed_by}` still avoid it"
        )
        yield found("pending-pods-stay-off", message, "Delete such pods if they are Pending. Flyte creates them again.")


def _edited_keys(change: PoolChange, was: PlannedPool, now: PlannedPool) -> list[str]:
    """Return the edited keys that describe a node. A closed pool starts no node, so none matters there."""
    has_same_taints = {*was.nodes[0].taints} == {*now.nodes[0].taints}
    skipped = ("max", "shape", "draining", *(["taints"] if has_same_taints else []))
    return [] if now.traits.closed else [edit.key for edit in change.edits if edit.key not in skipped]


def _effects(was: PlannedPool, now: PlannedPool) -> Iterator[str]:
    """Yield a sentence for each way in which the old nodes then differ from what `check` says of the pool."""
    old, new = was.traits, now.traits
    if new.opt_in and not old.opt_in:
        yield f"Until then it still takes tasks that do not name {now.name}"
    if old.spot and not old.interruptible_only and (new.interruptible_only or not new.spot):
        yield "Until then a task that is not interruptible can still get a spot node"
    if was.hardware.machines != now.hardware.machines:
        gone = sorted({one.name for one in was.hardware.machines} - {one.name for one in now.hardware.machines})
        yield from [f"Until then a new task can still run on {listed(gone, last='or')}"] if gone else ()
    lost = {*was.nodes[0].taints} - {*now.nodes[0].taints, keys.GPU_TAINT}
    if taints := sorted(str(taint) for taint in lost if taint.repels):
        yield f"It keeps the taint {listed(taints)}, which new tasks may no longer tolerate"


def _deletes_fabric_groups(was: PlannedPool, now: PlannedPool, new: Side) -> bool:
    """Return whether the edit removes the fabric, or deletes or replaces the group that keeps its nodes together."""
    if not (was.hardware.fabric and now.hardware.fabric):
        return was.hardware.fabric
    rules = new.plan.declaration.platform.capacity
    before, after = (rules.group_place(pool.hardware, bool(pool.spec.reservation), pool.subnets) for pool in (was, now))
    return before is not None and differs(before, after)


def _draining(name: str, new: Side) -> str:
    message = (
        f"the pool {name} starts no node and takes no new task, so tasks that name {name} wait. Running tasks keep "
        "running. No taint reaches its running nodes, so a pod that is already Pending can still start there"
    )
    if new.plan.declaration.kubernetes_minor >= FIRST_MINOR:
        return message
    return (
        f"{message}. Before Kubernetes 1.{FIRST_MINOR}, Flyte's own config keeps tasks off, so that starts only once "
        "its server has the new values, and a task with node affinity of its own still gets in"
    )
