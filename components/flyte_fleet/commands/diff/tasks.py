"""Finds the tasks that a change moves to other pools, or strands: leaves with nowhere to run."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from flyte_fleet.commands.diff.lost_tasks import LostTasks
from flyte_fleet.commands.diff.outcomes import Places, TaskChange, context_of, places
from flyte_fleet.commands.diff.sides import Side
from flyte_fleet.commands.diff.source_tasks import source_changes
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.task import Task, TaskResources
from flyte_fleet.kube.resources import describe_amount
from flyte_fleet.placement.installation import PoolTraits
from flyte_fleet.proof.context import ProofContext
from flyte_fleet.proof.rows import why_not
from flyte_fleet.proof.samples import asked_amounts
from flyte_fleet.proof.wording import describe, template_argument

__all__ = ["TaskChange", "task_changes"]


def task_changes(old: Side, new: Side) -> tuple[list[TaskChange], list[Finding]]:
    """Return the tasks whose pools change, stranded ones first, and the warnings that `check` would not give."""
    before, after = context_of(old), context_of(new)
    if before is None or after is None:
        return [], []
    declared = {workload.title for workload in new.plan.declaration.workloads}
    # For a workload that was edited, the new version wins.
    rows = (*old.assessment.placements, *new.assessment.placements)
    tasks = {(row.title, row.is_workload): row.titled for row in rows}
    search = LostTasks(old, before, after)
    listed_lost = [task for (_, is_workload), task in tasks.items() if not is_workload and search.is_lost(task)]
    if old.plan.installation != new.plan.installation:
        for task in _more_lost_tasks(search, old, before, after, listed_lost):
            tasks[_title(task), False] = task
    placed, findings = [], []
    for (title, is_workload), task in tasks.items():
        change = TaskChange(title, is_workload, places(before, task), places(after, task))
        placed.append(change)
        if change.before != change.after and change.is_stranded and not (is_workload and title in declared):
            findings.append(_stranded(change, task, after, new))
    if new.source:
        own, found = source_changes(new.source, [(old, before), (new, after)])
        placed += own
        findings += found
    findings += _waiting_for_release(old, new, before, after)
    findings += _moved_to_arm(placed, new, before, after)
    changes = (change for change in placed if change.before != change.after)
    return sorted(changes, key=lambda change: (not change.is_stranded, not change.is_workload)), findings


def _more_lost_tasks(
    search: LostTasks, old: Side, before: ProofContext, after: ProofContext, known: Collection[Task]
) -> list[Task]:
    """Return one stranded task for each removed label, and for each pool that `known` has no example for."""
    found = list[Task]()
    covered = {pool for task in known for pool in places(before, task).pools}
    for pool in old.plan.pools:
        if pool.name not in covered and (task := search.on_pool(pool)):
            found.append(task)
            covered.update(places(before, task).pools)
    found += filter(None, map(search.by_label, old.plan.pools))
    if not any(places(before, task).elsewhere for task in (*known, *found)):
        found += filter(None, [search.elsewhere()])
    if not any(after.placer.place(task).rejected or places(after, task).trimmed for task in (*known, *found)):
        found += search.over_limits()
    return found


def _title(task: Task) -> str:
    parts = [describe(replace(task, node_selector={}, limits=TaskResources()))]
    limits = asked_amounts(Task(task.limits))
    parts += [f"{name} limit {describe_amount(name, amount)}" for name, amount in limits.items()]
    parts += [f"selects {key}={value}" for key, value in task.node_selector.items()]
    return ", ".join(parts)


def _stranded(change: TaskChange, task: Task, after: ProofContext, new: Side) -> Finding:
    pool, placement = next(iter(change.before.pools), None), after.placer.place(task)
    what = f"the workload {change.title}, which is no longer declared," if change.is_workload else None
    fate = f"runs with {listed(change.after.trimmed)}" if change.after else "has nowhere to run"
    message = f"{what or f'a task ({change.title})'} ran on {change.before}, and now {fate}"
    fix = "If anyone runs such a task, keep a pool that takes it."
    named = after.pools.get(task.pod_template_name or "")
    if change.after or (placement.rejected and placement.rejected.stage == "registration"):
        fix = "If anyone runs such a task, raise the limit in task_resources.limits."
    elif task.pod_template_name and (named is None or named.closed):
        argument = template_argument(after.config.version)
        fix = f"First change {argument} in each task that names {task.pod_template_name}, and register it again."
    elif task.node_selector:
        fix = "Keep the label on a pool that takes such a task, or first remove it from the tasks' node selectors."
    if placement.rejected:
        message += f". Flyte fails it: {placement.rejected.message}"
    elif placement.denied and placement.denied.by == "fleet" and pool in after.pools and not change.after:
        message += f". With fail_fast on, Flyte fails it at once with this message: {placement.denied}"
    elif pool and pool in after.pools and not change.after:
        message += f": {_cause(task, after.pools[pool], after)}"
    elif not change.before.pools:
        fix = "If those nodes are that large and anyone runs such a task, add a pool that takes it."
    where = new.plan.declaration.source.where("pools", *filter(None, [pool]))
    return finding("task-stranded", message, fix, where, pool)


def _cause(task: Task, pool: PoolTraits, after: ProofContext) -> str:
    """Return why the task's old pool refuses it. If that pool is draining, say why no pool like it takes over."""
    placement = after.placer.place(task)
    alike = [name for name, other in after.pools.items() if not other.closed and other.accelerator == pool.accelerator]
    if pool.closed and alike and not task.pod_template_name:
        return f"{pool.name} has `{pool.closed_by}`, and {why_not(after, placement, alike)}"
    return f"on {pool.name}, {' and '.join(after.placer.reasons(placement, pool.name))}"


def _waiting_for_release(old: Side, new: Side, before: ProofContext, after: ProofContext) -> Iterator[Finding]:
    """Warn of tasks that cannot run between `pulumi up`, which changes the pools, and the user's `helm upgrade`."""
    if new.spec.deploy == "all" or not old.has_values or old.plan.overlay == new.plan.overlay:
        return

    def lost_in(halfway: ProofContext | None) -> list[tuple[str, Task]]:
        if halfway is None:
            return []
        search = LostTasks(old, before, halfway, lambda task: places(after, task).runs_as_asked)
        tasks = ((pool.name, search.on_pool(pool) or search.by_label(pool)) for pool in old.plan.pools)
        return [(name, task) for name, task in tasks if task]

    if waiting := lost_in(context_of(new, release_of=old)):
        (pool, task), pools = waiting[0], [name for name, _ in waiting]
        message = (
            f"after `pulumi up`, new tasks for {listed(pools)} wait until you update the release, which Pulumi does "
            f"not manage. One such task is ({_title(task)}). A pod that is made in between stays Pending"
        )
        fix = (
            "First give Helm the values.yaml that `flyte-fleet render` writes for the new stack, then run `pulumi up`."
        )
        if lost_in(context_of(old, release_of=new)):
            fix = (
                "The other order stops tasks too. Launch none until both `pulumi up` and Helm have run, or add the new "
                "pools in one change and remove the old ones in the next."
            )
        yield finding("tasks-wait-for-release", message, fix, new.plan.declaration.source.where("pools", pool), pool)


def _moved_to_arm(
    changes: Collection[TaskChange], new: Side, before: ProofContext, after: ProofContext
) -> Iterator[Finding]:
    """Warn of tasks that could run on x86 nodes and now have only Arm ones, unless the check newly warns of it."""

    def is_arm_only(context: ProofContext, where: Places) -> bool:
        return not where.elsewhere and {context.pools[name].arch for name in where.pools} == {"arm64"}

    warned = {one.pool for one in new.assessment.findings if one.id == "mixed-architectures"}
    warned -= {name for name, pool in before.pools.items() if pool.arch == "arm64"}
    for change in changes:
        if change.before and is_arm_only(after, change.after) and not is_arm_only(before, change.before):
            if (pool := change.after.pools[0]) not in warned:
                noun = "task" if change.source else "workload"
                what = f"the {noun} {change.title}" if change.is_workload else f"a task ({change.title})"
                message = f"{what} ran on {change.before}, and now runs only on Arm nodes, in {change.after}"
                fix = "Build its image for linux/arm64 first, or keep an x86 pool for it."
                yield finding("tasks-move-to-arm", message, fix, after.pools[pool].where, pool)
            warned.add(pool)
