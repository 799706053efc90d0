"""The report of `explain`: one task's pod, where it runs, and why not elsewhere."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from flyte_fleet.assessment import Assessment, is_accepted
from flyte_fleet.commands.doctor.examination import Examination
from flyte_fleet.commands.output.model import Block, Code, Findings, Heading, Paragraph, Report, Table
from flyte_fleet.documents.document import Json
from flyte_fleet.documents.dump import dump
from flyte_fleet.documents.secrets import without_secrets
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import OF_AN_INSTALL
from flyte_fleet.flyte.task import Task
from flyte_fleet.live.install import Install
from flyte_fleet.placement.placer import Placement, Placer
from flyte_fleet.proof.context import ProofContext
from flyte_fleet.proof.neighbours import may_run_elsewhere
from flyte_fleet.proof.reach import trimmed
from flyte_fleet.proof.rows import check_tight_fit

# The warnings of a stack that can leave a task with no pool.
_STRANDING = ("default-task-too-big", "no-default-gpu-pool", "only-spot", "sdk-name-differs", "user-limit")


def explain_stack(assessment: Assessment, task: Task) -> Report:
    plan = assessment.plan
    placer = Placer(plan.installation)
    placement = placer.place(task)
    context = ProofContext.of(plan, placer)
    elsewhere = bool(context and may_run_elsewhere(context, placement))
    wants_gpus = bool(task.requests.gpus or task.limits.gpus)

    def bears(found: Finding) -> bool:
        if found.pool in placement.eligible or (found.pool is None and found.severity == "error"):
            return True
        if found.pool is None and found.id in OF_AN_INSTALL:
            return True
        is_for_gpus = (
            bool(plan.traits[found.pool].gpus) if found.pool in plan.traits else found.id == "no-default-gpu-pool"
        )
        may_strand = found.severity == "error" or found.id in _STRANDING
        return may_strand and is_for_gpus == wants_gpus and not placement.eligible and not elsewhere

    findings = list(filter(bears, assessment.findings))
    if context:
        tight = check_tight_fit(context, placement, "the task")
        findings += [found for found in tight if not is_accepted(found, plan.declaration.spec.accept)]
    return explain_report(placer, task, placement, "pool", findings, elsewhere)


def explain_install(install: Install, task: Task) -> Report:
    examination = Examination(install, task)
    placer = examination.placer
    placement = placer.place(task)
    is_admitted = placer.installation.kind == "gke-autopilot" and bool(placement.pod) and not placement.denied
    report = explain_report(placer, task, placement, "node", examination.of_task(task))
    if is_admitted and not placement.eligible:
        return replace(report, verdict="No listed node takes it. Autopilot admits the pod, and may make one.")
    return report


def explain_report(
    placer: Placer,
    task: Task,
    placement: Placement,
    noun: str,
    findings: Sequence[Finding] = (),
    elsewhere: bool = False,
) -> Report:
    """`noun` is what the installation's names stand for: pool or node."""
    rejected, eligible = placement.rejected, placement.eligible
    taken = set(eligible)
    refused = {name: placer.reasons(placement, name) for name in placer.installation.pools if name not in taken}
    # Through JSON, since text that only Helm can render has a type of its own.
    pod = placement.pod and without_secrets(json.loads(json.dumps(placement.pod)))
    blocks: list[Block] = []
    if pod:
        blocks += [Heading("The pod that Flyte builds"), Code(dump(pod), "yaml")]
        if added := _added_by_policy(placement):
            blocks += [Heading("After the routing policy"), Code(dump(json.loads(json.dumps(added))), "yaml")]
        if refused:
            blocks += [Heading(f"Why not the other {noun}s"), _refusal_table(refused, noun)]
        if lowered := trimmed(task, placement):
            blocks.append(Paragraph(f"Flyte lowers the task without a word: it gets {listed(lowered)}."))
    if rejected:
        verdict = f"The task is rejected at the {rejected.stage} stage: {rejected.message}"
    elif eligible:
        verdict = f"It runs on {listed(eligible, most=20, last='or')}."
        verdict += " The cluster's other nodes may take it too." if elsewhere else ""
    else:
        verdict = f"No {noun} takes it." + (" The cluster's other nodes may." if elsewhere else "")
    data = {
        "pod": pod,
        "eligible": list(eligible),
        "refused": refused,
        "elsewhere": elsewhere,
        "rejected": rejected and {"stage": rejected.stage, "message": rejected.message},
    }
    return Report(verdict, [*blocks, Findings()], findings, data, failed=not eligible)


def _added_by_policy(placement: Placement) -> Json:
    before, after = (placement.pod or {})["spec"], placement.admitted or {}
    return {key: value for key, value in after.items() if before.get(key) != value}


def _refusal_table(refused: dict[str, list[str]], noun: str) -> Table:
    alike = defaultdict(list)
    for name, reasons in refused.items():
        alike[tuple(reasons)].append(name)
    rows = [
        ("" if position else listed(names, most=3), reason)
        for reasons, names in alike.items()
        for position, reason in enumerate(reasons)
    ]
    return Table((noun.capitalize(), "Reason"), rows)
