"""The workloads and the table's tasks of both sides, each placed on both."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from flyte_fleet.change.pools import PoolChange
from flyte_fleet.change.sides import Side
from flyte_fleet.finding_ids import finding
from flyte_fleet.findings import Finding, listed
from flyte_fleet.flyte.task import Task
from flyte_fleet.kube.resources import GPU
from flyte_fleet.proof.neighbours import may_run_elsewhere
from flyte_fleet.proof.placer import Placer
from flyte_fleet.proof.probes import largest, naming_task, sized
from flyte_fleet.proof.subject import Subject
from flyte_fleet.proof.wording import describe


@dataclass(frozen=True)
class Places:
    pools: tuple[str, ...]
    # The cluster's other nodes can take it.
    elsewhere: bool

    def __bool__(self) -> bool:
        return bool(self.pools) or self.elsewhere

    def __str__(self) -> str:
        return listed([*self.pools, *["the cluster's other nodes"] * self.elsewhere], last="or") or "nowhere"


@dataclass(frozen=True)
class TaskChange:
    title: str
    is_workload: bool
    before: Places
    after: Places

    @property
    def is_stranded(self) -> bool:
        return not self.after


def task_changes(old: Side, new: Side, pools: Sequence[PoolChange]) -> tuple[list[TaskChange], list[Finding]]:
    """Those whose places change, the stranded first, and a warning for each that the new side's check misses."""
    before, after = _subject(old), _subject(new)
    if before is None or after is None:
        return [], []
    declared = {workload.name for workload in new.plan.declaration.workloads}
    # A workload that was edited counts as it is now.
    rows = (*old.assessment.placements, *new.assessment.placements)
    tasks = {(row.title, row.is_workload): row.task for row in rows}
    stranded = (task for (_, is_workload), task in tasks.items() if not (is_workload or _places(after, task)))
    reported = {pool for task in stranded for pool in _places(before, task).pools}
    for task in _largest_tasks(before, [pool for pool in pools if pool.name not in reported]):
        if not _places(after, task):
            tasks.setdefault((describe(task), False), task)
    changes, findings = [], []
    for (title, is_workload), task in tasks.items():
        change = TaskChange(title, is_workload, _places(before, task), _places(after, task))
        if change.before != change.after:
            changes.append(change)
            if change.is_stranded and not (is_workload and title in declared):
                findings.append(_stranded(change, task, after, new))
    return sorted(changes, key=lambda change: (not change.is_stranded, not change.is_workload)), findings


def _subject(side: Side) -> Subject | None:
    """None where Flyte refuses the config, so that no task runs at all."""
    placer, traits = Placer(side.plan.installation), {pool.name: pool.traits for pool in side.plan.pools}
    return Subject(placer, placer.config, traits, side.plan.declaration.default_accelerator) if placer.config else None


def _places(subject: Subject, task: Task) -> Places:
    placement = subject.placer.place(task)
    return Places(placement.eligible, may_run_elsewhere(subject, placement))


def _largest_tasks(before: Subject, pools: Sequence[PoolChange]) -> Iterator[Task]:
    """The table has each pool's simplest task, which would not notice a smaller machine."""
    for change in pools:
        if change.old and change.new and not change.new.traits.closed:
            was, now = change.old.traits, change.new.traits
            most = largest(before, was, was.assured)
            if lost := {name: amount for name, amount in most.items() if amount > now.assured.get(name, 0)}:
                task = (None if was.opt_in else naming_task(before, was)) or Task(pod_template_name=was.name)
                task = replace(task, interruptible=was.interruptible_only)
                yield sized(task, {GPU: min(was.gpus, 1)} | lost)


def _stranded(change: TaskChange, task: Task, after: Subject, new: Side) -> Finding:
    pool = next(iter(change.before.pools), None)
    what = f"the workload {change.title}, which is no longer declared," if change.is_workload else None
    message = f"{what or f'a task ({change.title})'} ran on {change.before}, and now has nowhere to run"
    if pool and pool in after.pools:
        message += f": on {pool}, {' and '.join(after.placer.reasons(after.placer.place(task), pool))}"
    where = new.plan.declaration.source.where("pools", *filter(None, [pool]))
    return finding("task-stranded", message, "If anyone runs such a task, keep a pool that takes it.", where, pool)
