"""The report of `diff`: what a change does to tasks, to pools and to Flyte."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from flyte_fleet.commands.diff.compare import Change
from flyte_fleet.commands.diff.cost import cost_blocks, cost_headlines
from flyte_fleet.commands.diff.foundation import FoundationChange
from flyte_fleet.commands.diff.pools import Action, PoolChange
from flyte_fleet.commands.diff.sides import Side, Unreadable
from flyte_fleet.commands.output.json_form import finding_data
from flyte_fleet.commands.output.model import Block, Findings, Heading, Paragraph, Report, Table, plural, tally
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import has_errors, listed

_GRAVEST_FIRST: tuple[Action | None, ...] = ("removed", "replaced", "updated", "added", None)


def diff_report(change: Change) -> Report:
    return Report(_verdict(change), [Findings(), *_blocks(change)], change.findings, _data(change))


def _verdict(change: Change) -> str:
    counts = [tally(change.findings), f"{len(change.accepted)} accepted" if change.accepted else ""]
    outcome = "The change fails" if has_errors(change.findings) else "The change passes"
    outcome += f": {', '.join(filter(None, counts))}" if any(counts) else ""
    sentences = [outcome, *_headlines(change)]
    if len(sentences) == 1 and not any(counts):
        return "Nothing changes for pools, tasks or Flyte's server."
    return " ".join(f"{sentence}." for sentence in sentences)


def _headlines(change: Change) -> Iterator[str]:
    if change.old is None or change.new is None:
        yield "The stack is new" if change.new else "The stack is deleted"
    if isinstance(change.old, Unreadable):
        yield "The old stack cannot be compared"
        return
    if change.new and change.new.spec.foundation and not (change.old and change.old.spec.foundation):
        yield "It creates a network, a cluster, a database and a bucket"
    stranded = [task for task in change.tasks if task.is_stranded]
    names = [task.title for task in stranded if task.is_workload]
    names = [listed(names, most=3)] if names else []
    if others := sum(not task.is_workload for task in stranded):
        names.append(f"{plural(others, 'other kind' if names else 'kind')} of task")
    if names:
        yield f"Stranded: {', and '.join(names)}"
    if change.foundation:
        yield _foundation_headline(change.foundation)
    actions = Counter(pool.action for pool in change.pools)
    if counts := [
        f"{actions[each]} {each or 'edited with no change to nodes'}" for each in _GRAVEST_FIRST if actions[each]
    ]:
        yield f"Pools: {', '.join(counts)}"
    if moved := len(change.tasks) - len(stranded):
        yield f"{plural(moved, 'task')} {'moves' if moved == 1 else 'move'}"
    if change.old and change.new and change.old.spec.flyte.fail_fast != change.new.spec.flyte.fail_fast:
        state, fate = ("on", "fails at once") if change.new.spec.flyte.fail_fast else ("off", "stays queued for ever")
        yield f"With fail_fast now {state}, a task that can never run {fate}"
    if change.restart_causes:
        yield "Flyte restarts"
    yield from cost_headlines(change.cost)


def _foundation_headline(change: FoundationChange) -> str:
    if change.is_removed:
        return "It deletes the foundation"
    return f"It replaces the {listed(list(change.lost))}" if change.lost else "It edits the foundation"


def _blocks(change: Change) -> Iterator[Block]:
    if change.foundation:
        fate = "removed" if change.foundation.is_removed else "replaced"
        parts = [(f"{part} {fate}", "; ".join(map(str, edits))) for part, edits in change.foundation.lost.items()]
        updates = [("applied in place", str(edit)) for edit in change.foundation.edits]
        yield from (Heading("Foundation"), Table(("Change", "Cause"), [*parts, *updates]))
    if change.tasks:
        rows = [
            ("workload " * (task.is_workload and not task.source) + task.title, str(task.before), str(task.after))
            for task in change.tasks
        ]
        yield from (Heading("Tasks"), Table(("Task", "Ran on", "Will run on"), rows))
    if change.pools:
        pools = sorted(change.pools, key=lambda pool: _GRAVEST_FIRST.index(pool.action))
        cells = [(pool.name, pool.action or "edited", _cause(pool), _running(pool, change)) for pool in pools]
        yield from (Heading("Pools"), Table(("Pool", "Change", "Cause", "Running tasks"), cells))
        if all(side.spec.deploy == "none" for side in (change.old, change.new) if isinstance(side, Side)):
            yield Paragraph("With deploy: none, Pulumi changes no pool. This is what a deployed stack would do.")
    if change.gpus and change.pools:
        counts = [
            (model, *("no limit" if count is None else f"{count:,}" for count in pair))
            for model, pair in change.gpus.items()
        ]
        yield from (Heading("GPUs with every pool at its max"), Table(("Model", "Before", "After"), counts))
    if not isinstance(change.old, Unreadable):
        yield from cost_blocks(change.cost)
    if isinstance(change.old, Side) and change.new and (change.restart_causes or change.pools or change.tasks):
        yield from (Heading("Flyte"), Paragraph(_restart(change, change.new)))


def _cause(pool: PoolChange) -> str:
    if pool.old and pool.new:
        return "; ".join(map(str, pool.edits)) or "deploy"
    only = pool.old or pool.new
    assert only
    if only.spec.existing:
        return f"{'now' if pool.new else 'no longer'} describes {only.spec.existing}"
    machines = ", ".join(only.spec.machine or ()) or only.traits.accelerator or "any machine"
    return f"{'new' if pool.new else 'no longer'} in the stack ({machines})"


def _running(pool: PoolChange, change: Change) -> str:
    if pool.action == "added" and not pool.old:
        return ""
    if change.new is None:
        return "keep running until the stack is destroyed"
    if pool.deletes_nodes and not pool.evicts_tasks:
        return "run to their end"
    if pool.deletes_nodes:
        return "evicted, once the new pool is there" if pool.action == "replaced" else "evicted"
    if pool.rolls_nodes:
        return "evicted, one node after another"
    return f"evicted in {listed(pool.zones_lost)}" if pool.zones_lost else "keep running"


def _restart(change: Change, new: Side) -> str:
    if not change.restart_causes:
        return "Its server does not restart."
    when = "" if new.spec.deploy == "all" else " when you update the release"
    causes = [cause.removeprefix("configuration.inline.") for cause in change.restart_causes]
    return f"Its server restarts{when}, for {listed(causes)}. Until it is back, its API is down and no task starts."


def _data(change: Change) -> Json:
    state = "deleted" if change.new is None else "new" if change.old is None else "compared"
    return {
        "stack": "unreadable" if change.new and isinstance(change.old, Unreadable) else state,
        "pools": {pool.name: pool.action for pool in change.pools if pool.action},
        "causes": {pool.name: [edit.key for edit in pool.edits] for pool in change.pools if pool.edits},
        "tasks": [
            {
                "task": task.title,
                "workload": task.is_workload,
                "before": list(task.before.pools),
                "after": list(task.after.pools),
                "stranded": task.is_stranded,
            }
            for task in change.tasks
        ],
        "gpus": {model: {"before": before, "after": after} for model, (before, after) in change.gpus.items()},
        "cost": {
            "before": change.cost.before and change.cost.before.data(),
            "after": change.cost.after and change.cost.after.data(),
        },
        "restarts_flyte": bool(change.restart_causes),
        "restart_causes": list(change.restart_causes),
        "accepted": list(map(finding_data, change.accepted)),
    }
