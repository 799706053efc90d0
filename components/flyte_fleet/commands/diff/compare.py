"""Compares an old stack with a new one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from flyte_fleet.assessment import is_accepted
from flyte_fleet.commands.diff.cloud_findings import cloud_findings
from flyte_fleet.commands.diff.data_stores import store_findings
from flyte_fleet.commands.diff.foundation import FoundationChange, foundation_change, foundation_findings
from flyte_fleet.commands.diff.identities import identity_findings
from flyte_fleet.commands.diff.node_versions import node_version_findings
from flyte_fleet.commands.diff.pool_findings import added_taints, pool_findings
from flyte_fleet.commands.diff.pools import PoolChange, cluster_edits, most_gpus, pool_changes
from flyte_fleet.commands.diff.restart import restart_causes
from flyte_fleet.commands.diff.sides import Side, Unreadable
from flyte_fleet.commands.diff.stack_findings import stack_findings
from flyte_fleet.commands.diff.tasks import TaskChange, task_changes
from flyte_fleet.cost.budget import budget_findings
from flyte_fleet.cost.change import CostChange
from flyte_fleet.cost.change_findings import change_findings
from flyte_fleet.findings import Finding, Where, by_severity
from flyte_fleet.findings.ids import finding
from flyte_fleet.findings.ids.cost import OF_A_BUDGET


@dataclass(frozen=True)
class Change:
    """Everything that differs between two stacks. None stands for a stack that does not exist."""

    old: Side | Unreadable | None
    new: Side | None
    pools: Sequence[PoolChange]
    tasks: Sequence[TaskChange]
    # For each GPU model, the most physical GPUs before and after. None means no limit.
    gpus: Mapping[str, tuple[int | None, int | None]]
    restart_causes: Sequence[str]
    foundation: FoundationChange | None
    cost: CostChange
    # Errors first, and without those that the user accepts.
    findings: Sequence[Finding]
    accepted: Sequence[Finding]


def compare(old: Side | Unreadable | None, new: Side | None) -> Change:
    """Return what changes from the old stack to the new one."""
    readable = old if isinstance(old, Side) else None
    found = [old.why] if isinstance(old, Unreadable) else [*(old.findings if old else ())]
    pools, tasks, causes, gpus = list[PoolChange](), list[TaskChange](), list[str](), {}
    if isinstance(old, Unreadable):
        causes = ["values that cannot be compared"] if new else []
    else:
        pools = pool_changes(old, new)
        before, after = most_gpus(old, new), most_gpus(new, old)
        gpus = {model: (before.get(model, 0), after.get(model, 0)) for model in sorted({*before, *after})}
    if new:
        found += [*_from_check(readable, new), *new.findings]
    else:
        found.append(_deleted(readable))
    foundation = foundation_change(readable, new) if readable and new else None
    if readable and new:
        found += foundation_findings(foundation, readable, new)
        tasks, stranded = task_changes(readable, new)
        causes = [edit.key for edit in cluster_edits(readable, new)] + restart_causes(readable, new)
        found += [*stack_findings(readable, new), *store_findings(readable, new), *identity_findings(readable, new)]
        found += [
            *(one for pool in pools for one in pool_findings(pool, new, bool(cluster_edits(readable, new)))),
            *stranded,
        ]
        found += added_taints(pools, readable, new)
        found += node_version_findings(pools, readable, new)
    if new and not isinstance(old, Unreadable):
        found += cloud_findings(pools, readable, new)
    cost = CostChange.between(readable.assessment.cost if readable else None, new.assessment.cost if new else None)
    if cost.after:
        found += budget_findings(cost.after) if isinstance(old, Unreadable) else change_findings(cost)
    accept = new.spec.accept if new else ()
    left = by_severity(one for one in found if not is_accepted(one, accept))
    return Change(
        old, new, pools, tasks, gpus, causes, foundation, cost, left, [one for one in found if is_accepted(one, accept)]
    )


def _from_check(old: Side | None, new: Side) -> Iterable[Finding]:
    """Yield every error of the new stack's check, and the warnings that the old one did not have."""
    known = Counter(map(_identity, old.assessment.findings if old else ()))
    # The findings about a budget depend on the change, and are shown even if they are not new.
    for one in (one for one in new.assessment.findings if one.id not in OF_A_BUDGET):
        known[_identity(one)] -= 1
        if one.severity == "error" or (one.severity == "warning" and known[_identity(one)] < 0):
            yield one


def _identity(one: Finding) -> tuple[object, ...]:
    """Return a key that stays the same when a warning only moves to another line, file or position in a list."""
    path = one.where.path[2:] if one.where.path[:2] == ("flyte", "values") else one.where.path
    return one.id, one.pool, one.message, *(step for step in path if isinstance(step, str))


def _deleted(old: Side | None) -> Finding:
    message = "the stack's file is deleted. That destroys nothing: whatever it deployed stays until `pulumi destroy`"
    fix = "Run `pulumi destroy` while the file is still there."
    return finding("stack-deleted", message, fix, Where(old.plan.declaration.source.file if old else None))
