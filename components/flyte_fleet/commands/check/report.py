"""The report of `check`: the pools, which task runs where, and the line of Python that asks for each pool."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flyte_fleet.assessment import Assessment, with_findings
from flyte_fleet.commands.check.cost import price_blocks, quota_blocks, with_hours
from flyte_fleet.commands.output.json_form import finding_data
from flyte_fleet.commands.output.model import Block, Code, Findings, Heading, Report, Table, plural, tally
from flyte_fleet.commands.source.report import source_blocks
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import has_errors
from flyte_fleet.findings.ids.readiness import RELEASE_NOT_READY
from flyte_fleet.flyte.sdk import task_imports
from flyte_fleet.kube.resources import CPU, MEMORY, describe_amount
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.proof.rows import Row
from flyte_fleet.proof.wording import projects_phrase

if TYPE_CHECKING:
    from flyte_fleet.commands.source.reading import Source


def check_report(assessment: Assessment, source: Source | None = None) -> Report:
    """Return the report of a stack that has been planned and checked, and of the user's own tasks on it."""
    own_rows: list[Row] = []
    if source:
        # Imported here, so that a check without --source starts faster.
        from flyte_fleet.commands.source.checks import place_source

        placed = place_source(assessment, source)
        own_rows = placed.rows
        assessment = with_findings(assessment, [*assessment.findings, *assessment.accepted, *placed.findings])
    plan, rows, cost = assessment.plan, assessment.placements, assessment.cost
    declaration = plan.declaration
    blocks: list[Block] = [
        with_hours(each, own_rows, cost) if isinstance(each, Table) else each for each in source_blocks(own_rows)
    ]
    blocks += [
        Heading(
            f"{plural(len(plan.pools), 'pool')} on {declaration.platform.title} 1.{declaration.kubernetes_minor}, "
            f"for Flyte {declaration.flyte_version}"
        ),
        Table(("Pool", "Machine", "GPUs", "Nodes", "A task can count on", "Notes"), list(map(_pool_row, plan.pools))),
    ]
    for title, first, is_workload in (("Which task runs where", "Task", False), ("Workloads", "Workload", True)):
        if chosen := [row for row in rows if row.is_workload == is_workload]:
            cells = [(row.counted_title, row.runs_on, row.line or "") for row in chosen]
            table = Table((first, "Runs on", "Write in the task"), cells, code_columns=(2,))
            blocks += [Heading(title), with_hours(table, chosen, cost)]
    if rows:
        imports = task_imports(declaration.flyte_version, [row.task for row in rows if row.line])
        blocks += [Heading("Imports for those lines"), Code(imports, "python")]
    blocks += [*price_blocks(cost), *quota_blocks(cost)]
    outcome = verdict(assessment)
    # The password is for whoever deploys the stack, and not for someone who checks their workflows against it.
    if not source and (command := assessment.password_command):
        blocks += [Heading("Before the first `pulumi up`, set the database's password"), Code(command, "sh")]
        outcome += " The database's password is still to be set."
    data = {
        "placement": list(map(row_data, [*rows, *own_rows])),
        "cost": cost.data(),
        "accepted": list(map(finding_data, assessment.accepted)),
    }
    return Report(outcome, [*blocks, Findings()], assessment.findings, data)


def verdict(assessment: Assessment) -> str:
    """Return the sentence that sums up the check."""
    accepted = f"{len(assessment.accepted)} accepted" if assessment.accepted else ""
    counts = ", ".join(filter(None, (tally(assessment.findings), accepted)))
    outcome = "The check passes"
    if has_errors(assessment.findings):
        outcome = "The check fails"
    elif any(found.id in RELEASE_NOT_READY for found in assessment.findings):
        outcome = "Tasks are placed correctly, but Flyte is not ready to install"
    return f"{outcome}: {counts}." if counts else f"{outcome}."


def row_data(row: Row) -> Json:
    """Return a row of `placement` in the JSON form."""
    own = row.workload
    from_source = None if row.is_workload else own
    return {
        "task": own.name if own else row.title,
        "workload": row.is_workload,
        "pools": list(row.placement.eligible),
        "elsewhere": row.elsewhere,
        "write": row.line or "",
        "name": from_source and from_source.name,
        "source": from_source and str(from_source.where),
        "role": own and own.role,
        "replicas": own and own.replicas,
    }


def _pool_row(pool: PlannedPool) -> tuple[str, ...]:
    traits, spec, hardware = pool.traits, pool.spec, pool.hardware
    notes = {
        "Karpenter": pool.uses_karpenter,
        "spot": traits.interruptible_only,
        "spot for all": traits.spot and not traits.interruptible_only,
        "Capacity Block": hardware.capacity_block,
        "flex-start": hardware.flex_start,
        "fabric": hardware.fabric,
        "local SSD": hardware.local_ssd,
        "fast pull": hardware.fast_pull,
        f"nodes on 1.{hardware.node_minor}": hardware.node_minor,
        "opt-in": traits.opt_in,
        f"only for {projects_phrase(spec.projects or ())}": bool(spec.projects),
        "draining": spec.draining,
        "existing": traits.read_only,
        "protected": spec.protect,
    }
    return (
        pool.name,
        ", ".join(machine.name for machine in hardware.machines) if spec.machine else "any",
        " ".join(filter(None, (str(traits.gpus), traits.accelerator, traits.partition))) if traits.gpus else "",
        "" if spec.max is None else f"{spec.min} to {spec.max}",
        f"{traits.assured[CPU] // 100 / 10:g} CPU, {describe_amount(MEMORY, traits.assured[MEMORY])}",
        ", ".join(note for note, applies in notes.items() if applies),
    )
