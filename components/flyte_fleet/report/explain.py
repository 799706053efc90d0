"""The report of `explain`: one task's pod, where it runs, and why not elsewhere."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from flyte_fleet.documents.document import Json
from flyte_fleet.documents.dump import dump
from flyte_fleet.documents.secrets import without_secrets
from flyte_fleet.findings import Finding, listed
from flyte_fleet.flyte.task import Task
from flyte_fleet.proof.placer import Placement, Placer
from flyte_fleet.proof.reach import trimmed
from flyte_fleet.report.model import Block, Code, Findings, Heading, Paragraph, Report, Table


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
    pod = placement.pod and without_secrets(placement.pod)
    blocks: list[Block] = []
    if pod:
        blocks += [Heading("The pod that Flyte builds"), Code(dump(pod), "yaml")]
        if added := _added_by_policy(placement):
            blocks += [Heading("After the routing policy"), Code(dump(added), "yaml")]
        if refused:
            blocks += [Heading(f"Why not the other {noun}s"), _refusal_table(refused, noun)]
        if lowered := trimmed(task, placement):
            blocks.append(Paragraph(f"Flyte lowers the task without a word: it gets {listed(lowered)}."))
    if rejected:
        verdict = f"The task is rejected at the {rejected.stage} stage: {rejected.message}"
    elif eligible:
        verdict = f"It runs on {listed(eligible, most=20, last='or')}."
    else:
        verdict = f"No {noun} takes it." + (" The cluster's other nodes may." if elsewhere else "")
    data = {
        "pod": pod,
        "eligible": list(eligible),
        "refused": refused,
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
