"""The table that `check` prints: the simplest task that reaches each pool, and the user's workloads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from flyte_fleet import keys
from flyte_fleet.admission import task_pods
from flyte_fleet.findings import Finding, Where, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.sdk import task_line
from flyte_fleet.flyte.task import Rejected, Task
from flyte_fleet.kube.quantity import GIB
from flyte_fleet.kube.resources import CPU, GPU, MEMORY
from flyte_fleet.kube.taints import Taint
from flyte_fleet.placement.installation import PoolTraits, Workload
from flyte_fleet.placement.placer import AdmittedPod, Placement, closest_refusals
from flyte_fleet.proof.context import ProofContext
from flyte_fleet.proof.fabric import check_fabric_use, sidecar_fix
from flyte_fleet.proof.nearest_fix import nearest_fix
from flyte_fleet.proof.neighbours import may_run_elsewhere
from flyte_fleet.proof.reach import SET_ZONES, needs_unknown_zone, trimmed
from flyte_fleet.proof.samples import SMALL, largest, sized, task_for_hardware
from flyte_fleet.proof.shares import with_share
from flyte_fleet.proof.wording import describe

_POOLS_EXPLAINED = 3


@dataclass(frozen=True)
class Row:
    title: str
    # The task that the title describes. In a pool's row it leaves out most of the size.
    titled: Task
    # The task that `line` describes, with its CPU and memory. This is the one that is placed.
    task: Task
    placement: Placement
    # The Python to write for the task, or None if the SDK cannot express it.
    line: str | None
    # The cluster's other nodes can take it.
    elsewhere: bool
    is_workload: bool = False
    # The stack's workload or the task from a Python file, if the row is for one.
    workload: Workload | None = None
    # What to change in a task from a Python file that runs nowhere.
    fix: str | None = None

    @property
    def counted_title(self) -> str:
        """Return the title, with the number of replicas if there are several."""
        replicas = self.workload and self.workload.replicas
        return self.title if replicas in (None, 1) else f"{self.title}, {replicas} replicas"

    @property
    def runs_on(self) -> str:
        """Return where the task can run, in words."""
        places = [*self.placement.eligible, *(["the cluster's other nodes"] if self.elsewhere else [])]
        return listed(places, last="or") or "nowhere"


def _row(context: ProofContext, titled: Task, workload: Workload | None = None) -> Row:
    task = with_share(context, titled) if workload is None else titled
    placement = context.placer.place(task)
    try:
        line = task_line(task, context.config.version)
    except Rejected:
        line = None
    title, elsewhere = workload.title if workload else describe(titled), may_run_elsewhere(context, placement)
    return Row(title, titled, task, placement, line, elsewhere, workload is not None, workload)


def rows(context: ProofContext, workloads: Sequence[Workload]) -> list[Row]:
    pools = sorted(
        (pool for pool in context.pools.values() if not pool.closed),
        key=lambda pool: (pool.accelerator or "", pool.partition or "", pool.opt_in, pool.spot, pool.gpus, pool.vcpus),
    )
    tasks = [Task(), *(_simplest(context, pool) for pool in pools if not pool.gpus)]
    tasks += [sized(Task(), {GPU: 1})] if context.default_accelerator else []
    tasks += [_simplest(context, pool) for pool in pools if pool.gpus]
    tasks += [_by_name(context, pool) for pool in pools if pool.fabric]
    distinct = {describe(task): task for task in tasks if task}
    return [
        *(_row(context, task) for task in distinct.values()),
        *(_row(context, workload.task, workload) for workload in workloads),
    ]


def _simplest(context: ProofContext, pool: PoolTraits) -> Task | None:
    return next((task for task in _ways_in(context, pool) if pool.name in context.placer.place(task).eligible), None)


def _by_name(context: ProofContext, pool: PoolTraits) -> Task | None:
    """Return the task that gets the pool's fabric: it names the pool, and takes all of a node's GPUs."""
    gpus = largest(context, pool, pool.assured)[GPU]
    task = sized(Task(pod_template_name=pool.name, interruptible=pool.interruptible_only), {GPU: gpus})
    return task if pool.name in context.placer.place(task).eligible else None


def _ways_in(context: ProofContext, pool: PoolTraits) -> Iterator[Task]:
    """Yield tasks that may reach the pool, the simplest first."""
    one, all_gpus, filling = {GPU: min(pool.gpus, 1)}, [], []
    for offered in context.sizes_of(pool):
        most = largest(context, pool, offered)
        gpus = {GPU: min(most[GPU], offered[GPU])}
        all_gpus.append(gpus)
        filling += [gpus | {MEMORY: max(most[MEMORY] // GIB, 1) * GIB}, gpus | {CPU: max(most[CPU] // 1000, 1) * 1000}]
    named = None if pool.opt_in else task_for_hardware(context, pool)
    by_name = Task(pod_template_name=pool.name)
    sizes = (one, *all_gpus, *filling) if named else ()
    for task, amounts in (
        *((named or by_name, size) for size in sizes),
        *((by_name, size) for size in ([one] if pool.partition else all_gpus)),
        (by_name, one | SMALL),
    ):
        yield sized(replace(task, interruptible=pool.interruptible_only), amounts)


def check_workload(context: ProofContext, workload: Workload) -> Iterator[Finding]:
    """Yield a finding if the workload runs nowhere, on other pools than it expects, or with less than it asks."""
    placement, name = context.placer.place(workload.task), workload.title
    eligible = set(placement.eligible)
    is_fine_elsewhere = not workload.expect and may_run_elsewhere(context, placement)
    if not eligible and workload.expect != frozenset() and not is_fine_elsewhere:
        cause, fix = why_stranded(context, workload, "workload")
        fix = fix or _workload_fix(context, workload)
        yield finding("workload-stranded", f"the workload {name} has nowhere to run: {cause}", fix, workload.where)
    elif workload.expect is not None and eligible != workload.expect:
        missing = sorted(workload.expect - eligible)
        expected = listed(sorted(workload.expect)) or "no pool"
        message = f"the workload {name} runs on {listed(sorted(eligible))}, and expects {expected}"
        message += f": {why_not(context, placement, missing)}" if missing else ""
        fix = f"If that is right, write expect: [{', '.join(sorted(eligible))}]"
        yield finding("workload-misplaced", message, fix, workload.where)
    if lowered := trimmed(workload.task, placement):
        message = f"the workload {name} runs with {listed(lowered)}"
        yield finding(
            "workload-trimmed",
            message,
            "Raise the limit in task_resources.limits or flyte.pod_template.",
            workload.where,
        )
    yield from check_tight_fit(context, placement, f"the workload {name}", workload.where)
    yield from check_fabric_use(context, workload, placement, f"the workload {name}")


def why_stranded(context: ProofContext, workload: Workload, noun: str) -> tuple[str, str | None]:
    """Return why no pool takes the task, and the fix if that is a change of the stack."""
    placement, pools = context.placer.place(workload.task), sorted(workload.expect or context.pools)
    if closed := _closed_pools_for(context, placement, pools):
        causes = listed([f"{pool.name} has `{pool.closed_by}`" for pool in closed])
        fix = f"Reopen {listed([pool.name for pool in closed], last='or')}, or add a pool that takes the {noun}."
        return f"each pool that fits it is closed to new tasks ({causes})", fix
    cause = why_not(context, placement, pools)
    if placement.denied and placement.denied.by == "fleet":
        cause = f"with fail_fast on, Flyte fails it at once with this message: {cause}"
    if needs_unknown_zone(placement, [node for nodes in context.installation.pools.values() for node in nodes]):
        return cause, SET_ZONES
    return cause, sidecar_fix(context, workload.task.pod_template_name, placement)


def _workload_fix(context: ProofContext, workload: Workload) -> str:
    near = nearest_fix(context, workload.task)
    if near and workload.expect in (None, set(near.runs_on)):
        return f"{near} Or add a pool that takes the workload as it is."
    return "Change the workload, or add a pool that takes it."


def check_tight_fit(
    context: ProofContext, placement: Placement, what: str, where: Where | None = None
) -> Iterator[Finding]:
    """Yield a warning if the task fits an empty node, and asks for more than a task can count on."""
    if placement.pod and placement.eligible:
        capacities = [task_pods.room(context.pools[pool].assured) for pool in placement.eligible]
        if not any(task_pods.fitting(task_pods.request(placement.pod["spec"]), capacities)):
            message = f"{what} fits {listed(placement.eligible)} only if DaemonSets request little of the node"
            yield finding("tight-fit", message, "Ask for a little less, or use a larger machine.", where)


def _closed_pools_for(context: ProofContext, placement: Placement, names: list[str]) -> list[PoolTraits]:
    """Return those of the named pools that refuse the pod only because they are closed."""
    if not isinstance(placement, AdmittedPod):
        return []

    def closes(cause: object, pool: PoolTraits) -> bool:
        # The fleet cannot taint a read-only pool, and closes it by no longer tolerating the taints that it has.
        return cause == keys.DRAINING_TAINT or (pool.read_only and isinstance(cause, Taint))

    return [
        pool
        for pool in map(context.pools.__getitem__, names)
        if pool.closed
        and all(
            closes(refusal.subject, pool)
            for refusal in closest_refusals(placement.demands, context.installation.pools[pool.name])
        )
    ]


def why_not(context: ProofContext, placement: Placement, pools: list[str]) -> str:
    """Return why the pod is refused by those of the pools that come closest to taking it."""
    demands = placement.demands
    if demands is None or placement.denied:
        return context.placer.reasons(placement, pools[0])[0]

    def distance(pool: str) -> tuple[bool, int, int]:
        """Return a sort key that puts first the pools of the right type that are merely too small."""
        refusals = closest_refusals(demands, context.installation.pools[pool])
        lacks_gpus = bool(demands.requests.get(GPU)) and not context.pools[pool].gpus
        return lacks_gpus, sum(refusal.kind != "resource" for refusal in refusals), len(refusals)

    distances = {pool: distance(pool) for pool in pools}
    least = min(distances.values())
    closest = sorted((pool for pool in pools if distances[pool][:2] == least[:2]), key=distances.__getitem__)
    return ". ".join(
        f"On {pool}, {'; '.join(context.placer.reasons(placement, pool))}" for pool in closest[:_POOLS_EXPLAINED]
    ).replace("On", "on", 1)
