"""Places the user's tasks on a stack, and finds what is wrong with each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from flyte_fleet.admission.refusals.message import without_advice
from flyte_fleet.assessment import Assessment, max_nodes
from flyte_fleet.commands.source.fixes import as_written, instructions, override_line, stranded_fix
from flyte_fleet.commands.source.reading import Source, SourceTask
from flyte_fleet.commands.source.roles import CLUSTERED
from flyte_fleet.findings import Finding, Where, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.flyte.devices import find_device
from flyte_fleet.flyte.jobs import ROLES
from flyte_fleet.flyte.sdk import SDK_NAMES, exact_device, task_line
from flyte_fleet.flyte.task import Rejected, Task
from flyte_fleet.flyte.versions import FlyteVersion
from flyte_fleet.kube.pods import container_requests
from flyte_fleet.kube.quantity import Quantity
from flyte_fleet.kube.resources import GPU, MEMORY, describe_amount, to_amount
from flyte_fleet.placement.placer import Placement
from flyte_fleet.proof.context import ProofContext
from flyte_fleet.proof.fabric import check_fabric_use
from flyte_fleet.proof.needs.units import check_units
from flyte_fleet.proof.neighbours import may_run_elsewhere
from flyte_fleet.proof.reach import trimmed
from flyte_fleet.proof.rows import Row, check_tight_fit, why_stranded
from flyte_fleet.proof.samples import asked_amounts
from flyte_fleet.proof.shares import with_share
from flyte_fleet.proof.whole_jobs import check_job_sets, check_plugin, shortage_fix, shortage_of, too_large


@dataclass(frozen=True)
class PlacedSource:
    rows: list[Row]
    findings: list[Finding]


def place_source(assessment: Assessment, source: Source) -> PlacedSource:
    """Return a row for each of the source's tasks, overrides and roles, and the findings about them."""
    context, most_nodes = ProofContext.of(assessment.plan), max_nodes(assessment.plan)
    jobs = [place_job(context, job, most_nodes) for job in source.jobs] if context else []
    findings = [found for job in jobs for found in job.findings]
    return PlacedSource([row for job in jobs for row in job.rows], [*source.findings, *findings])


def place_job(context: ProofContext, job: Sequence[SourceTask], most_nodes: Mapping[str, int | None]) -> PlacedSource:
    """Return the same for one task or override. `most_nodes` has each pool's `max`."""
    rows = [_row(context, role) for role in job]
    if job[0].task.sdk_major != context.config.version.major:
        return PlacedSource(rows, [_wrong_sdk(job[0], context.config.version)])
    checked = [_check_role(context, role, row) for role, row in zip(job, rows, strict=True)]
    findings = [*(found for _, each in checked for found in each), *_ignored(context, job, rows)]
    return PlacedSource([row for row, _ in checked], [*findings, *_check_whole(context, job, most_nodes)])


def as_launched(context: ProofContext, task: Task) -> Task:
    """Return the task as its pod is made. Flyte 2 reads only the run's `interruptible`, which is off by default.

    A task that runs only as interruptible is taken to be launched so.
    """
    if task.sdk_major == 2 and task.interruptible:
        plain = replace(task, interruptible=False)
        placement = context.placer.place(plain)
        if placement.eligible or may_run_elsewhere(context, placement) or not context.placer.place(task).eligible:
            return plain
    return task


def _check_whole(
    context: ProofContext, job: Sequence[SourceTask], most_nodes: Mapping[str, int | None]
) -> Iterator[Finding]:
    """Yield what is wrong with the job as a whole. A plain task has no such findings."""
    first = job[0]
    if not first.role and first.task_type not in (*ROLES, CLUSTERED):
        return
    what, where = f"the job {replace(first, role=None).title}", first.where
    for plugin in ROLES:
        if plugin == first.task_type and not first.is_override:
            yield from check_plugin(context, plugin, f"{first.name} is", where)
    if first.task_type == CLUSTERED:
        yield from check_job_sets(context, first.name, where)
    roles = [replace(role, task=as_launched(context, role.task)) for role in job]
    if shortage := shortage_of(context, [replace(role, replicas=role.fewest) for role in roles], most_nodes):
        yield too_large(what, shortage, where)
    elif shortage := shortage_of(context, roles, most_nodes):
        message = f"{what} can start, but never gets all its replicas: {shortage.cause}"
        yield finding("job-runs-short", message, shortage_fix(shortage), where)


def _row(context: ProofContext, role: SourceTask) -> Row:
    task = as_launched(context, role.task)
    placement = context.placer.place(task)
    line = _line(task, context.config.version)
    return Row(role.title, task, task, placement, line, may_run_elsewhere(context, placement), workload=role)


def _line(task: Task, version: FlyteVersion) -> str | None:
    """Return the Python for the task, or None if one line cannot say all of it."""
    has_more = task.role or task.before_override or task.malformed or (task.inline_pod and task.inline_pod.spec)
    if has_more or task.sdk_major != version.major:
        return None
    try:
        return task_line(replace(task, inline_pod=None), version)
    except Rejected:
        return None


def _check_role(context: ProofContext, role: SourceTask, row: Row) -> tuple[Row, list[Finding]]:
    """Return the findings about one row, and the row with the fix if it runs nowhere."""
    task, placement, what, where = row.task, row.placement, f"the task {role.title}", role.where
    role, found = replace(role, task=task), list(check_units(task, where))
    if not placement.eligible and not row.elsewhere:
        row, stranded = _stranded(context, role, row)
        return row, [*found, stranded]
    if lowered := trimmed(task, placement):
        message = f"{what} runs with {listed(lowered)}, and Flyte does not say so"
        found.append(finding("source-task-trimmed", message, _trimming_fix(context, role), where))
    if _has_default_memory(context, task, placement):
        given = describe_amount(MEMORY, to_amount(MEMORY, context.config.defaults[MEMORY]))
        share = with_share(context, replace(task, before_override=None, role=None)).requests.memory
        sized = replace(task, requests=replace(task.requests, memory=share or Quantity.parse("16Gi")))
        message = (
            f"{what} asks for a GPU and no memory, so it gets Flyte's default of {given}, and is killed above that"
        )
        fix = f"Ask for memory too. {instructions(role, as_written(role, sized), context.config.version)}"
        found.append(finding("source-default-memory", message, fix, where))
    found += check_fabric_use(context, role, placement, what)
    return row, [*found, *check_tight_fit(context, placement, what, where)]


def _stranded(context: ProofContext, role: SourceTask, row: Row) -> tuple[Row, Finding]:
    """Return the row with its fix, and the finding, which has the same one."""
    version, line, other_way = context.config.version, None, ""
    cause, fix = why_stranded(context, role, "task")
    fix = role.fix or _fix_of_invalid_pod(role.task, row.placement) or fix
    if not fix and (near := stranded_fix(context, role)):
        fix, other_way = near.text, " Or add a pool that takes the task as it is."
        if role.is_override:
            line = override_line(role, near.task, version)
        elif not role.role:
            line = _line(near.task, version)
        if device := _lookalike(role.task, near.task):
            cause = f"{role.task.accelerator} is not the same as flytekit's constant {device}, and no pool has it"
    if not fix and role.task.before_override and row.placement.rejected:
        fix = f"First correct the task {role.maps or role.name} itself."
    fix = fix or "Change the task, or add a pool that takes it."
    message = f"the task {role.title} has nowhere to run: {without_advice(cause)}"
    return replace(row, line=line, fix=fix), finding("source-task-stranded", message, fix + other_way, role.where)


def _lookalike(task: Task, fixed: Task) -> str | None:
    """Return the constant that the task needs, if it gives the constant's name to GPUAccelerator."""
    written, needed = task.accelerator or "", fixed.accelerator or ""
    is_alike = task.sdk_major == 1 and written != needed and exact_device(written).lower() == needed.lower()
    return needed if is_alike and find_device(needed) else None


def _fix_of_invalid_pod(task: Task, placement: Placement) -> str | None:
    """Return the fix if Flyte builds a pod that Kubernetes refuses, for a cause that no other size would cure."""
    if not (placement.pod and placement.denied and placement.denied.by == "api-server"):
        return None
    spec = placement.pod["spec"]
    primary, *others = (each.get("resources", {}) for each in (*spec["containers"], *spec.get("initContainers", ())))
    if "gpu" in primary["limits"]:
        return "Ask for GPUs on the task's environment, and give no role resources of its own."
    if task.role and task.before_override and primary["requests"].get(GPU) != primary["limits"].get(GPU):
        return "Give with_overrides the same number of GPUs in requests= and in limits=."
    for each in others:
        if any(limit == "0" != each["requests"].get(name, "0") for name, limit in each.get("limits", {}).items()):
            return "In the pod template, give each other container a limit for all that it requests."
    return None


def _trimming_fix(context: ProofContext, role: SourceTask) -> str:
    if role.task.before_override and role.role:
        return "Give with_overrides the same amounts as requests= and as limits=. Without limits, the task's own apply."
    if role.task.before_override and (near := stranded_fix(context, role)):
        return f"Without limits= in the override, the task's own size is the limit. {near.text}"
    return "Make each limit at least its request. If it already is, raise the stack's task_resources.limits."


def _has_default_memory(context: ProofContext, task: Task, placement: Placement) -> bool:
    default = context.config.defaults.get(MEMORY)
    if not (placement.pod and default) or asked_amounts(task).get(MEMORY):
        return False
    given = container_requests(placement.pod["spec"]["containers"][0])
    return bool(given.get(GPU)) and given.get(MEMORY) == to_amount(MEMORY, default)


def _ignored(context: ProofContext, job: Sequence[SourceTask], rows: Sequence[Row]) -> Iterator[Finding]:
    """Yield a warning for each setting that the SDK sends and the server does not apply."""
    first = job[0]
    name = replace(first, role=None).title if first.role else first.title
    if first.task.interruptible and first.task.sdk_major == 2 and not first.has_spot_launch:
        message = (
            f"Flyte 2 ignores interruptible=True on {name}, so it gets no spot node unless its run is interruptible"
        )
        fix = "Launch it with flyte.with_runcontext(interruptible=True).run(...)."
        yield finding("source-setting-dropped", message, fix, first.where)
    named = [row for row in rows if row.task.accelerator and row.placement.pod]
    # A job's helpers need no GPU, so the accelerator is lost only if no pod at all depends on it.
    if named and all(_loses_accelerator(context, row) for row in named):
        message = f"Flyte ignores the accelerator {named[0].task.accelerator} of {name}, since the task asks for no GPU"
        fix = 'Add gpu="1" to the resources of the task itself, or remove the accelerator.'
        yield finding("source-setting-dropped", message, fix, first.where)


def _loses_accelerator(context: ProofContext, row: Row) -> bool:
    if row.task.requests.gpus and not row.task.role:
        return False
    return row.placement.pod == context.placer.place(replace(row.task, accelerator=None, partition=None)).pod


def _wrong_sdk(role: SourceTask, version: FlyteVersion) -> Finding:
    major = role.task.sdk_major or 1
    message = (
        f"this file's tasks are written with {SDK_NAMES[major]}, the SDK of Flyte {major}, and the stack has "
        f"Flyte {version}, which cannot run them"
    )
    fix = f"Check them against a stack with Flyte {major}, or rewrite them for the SDK of Flyte {version.major}"
    fix += f", the Python package `{SDK_NAMES[version.major]}`."
    return finding("source-wrong-sdk", message, fix, Where(role.where.file))
